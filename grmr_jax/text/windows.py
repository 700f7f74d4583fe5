"""Cutting a long sequence into overlapping windows."""


def cut_windows(length: int, room: int, stride: int) -> list[slice]:
    """Windows of `room` tokens that advance by `stride`, or by less if that would leave a gap."""
    step = min(stride, room)
    return [slice(start, start + room) for start in range(0, max(length - room, 0) + step, step)]
