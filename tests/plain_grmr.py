"""Eq. 1-9 for one conversation in plain NumPy: no padding, no batch, a token at a time."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def lstm_step(logits, c):
    i, f, g, o = np.split(logits, 4)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


class PlainGrmr:
    def __init__(self, weights, config):
        self.w = {name: np.asarray(value, np.float64) for name, value in weights.items()}
        self.config = config

    def linear(self, name, *parts):
        return np.concatenate(parts) @ self.w[f"{name}.kernel"] + self.w[f"{name}.bias"]

    def gate(self, name, *parts):
        return sigmoid(
            self.linear(f"{name}.output", np.tanh(self.linear(f"{name}.hidden", *parts)))
        )

    def pool(self, name, states):
        return softmax(states @ self.w[f"{name}.scorer"]) @ states

    def birnn(self, name, *parts):
        x = np.hstack(parts)
        kernel = np.vstack([w for key, w in sorted(self.w.items()) if f"{name}.kernels" in key])
        directions = []
        for side, order in enumerate([range(len(x)), reversed(range(len(x)))]):
            w, b = np.hsplit(kernel, 2)[side], np.split(self.w[f"{name}.bias"], 2)[side]
            u = self.w[f"{name}.recurrent"][side]
            h = c = np.zeros(len(u))
            states = np.zeros((len(x), len(u)))
            for t in order:
                h, c = lstm_step(x[t] @ w + h @ u + b, c)
                states[t] = h
            directions.append(states)
        return np.hstack(directions)

    def converse(self, words, pos, ner, questions):
        """Yields each turn's logits. A question is its word vectors and its match features."""
        memory = self.config.memory
        tags = self.w["pos.embedding"][pos], self.w["ner.embedding"][ner]
        e_p = self.birnn("passage_rnn", words, *tags)
        c_p = c_psum = h_qsum = cell = None
        for r, (e_q, matches) in enumerate(questions):
            c_q = self.birnn("question_rnn", e_q)
            c_qsum = self.pool("question_pool", c_q)  # Eq. 2

            if r == 0 or memory in ("no_passage_memory", "none"):
                c_p = e_p
            elif memory != "no_passage_gate":
                g = self.gate("rule.passage_gate", c_psum, c_qsum)
                c_p = g * c_p + (1 - g) * e_p  # Eq. 3

            aligned = softmax(words @ e_q.T) @ e_q  # Eq. 4
            c_bar = self.birnn("interact.match_rnn", c_p, matches, aligned)
            h_att = softmax(c_bar @ c_q.T) @ c_q  # Eq. 5
            c_tilde = self.birnn("interact.fuse_rnn", c_bar, h_att)
            h_self = self.self_attention(np.hstack([h_att, c_p, c_tilde, c_bar])) @ c_tilde  # Eq. 6
            c_p = self.birnn("interact.memory_rnn", h_self, c_tilde, h_att)  # Eq. 7
            c_psum = self.pool("passage_pool", c_p)

            if r == 0 or memory in ("no_question_memory", "none"):
                h_qsum, cell = c_qsum, np.zeros_like(c_qsum)
            else:
                c_hat, cell = lstm_step(
                    self.linear("rule.question_cell.gates", c_qsum, h_qsum), cell
                )
                g = self.gate("rule.question_gate", c_psum, c_qsum)
                h_qsum = g * c_hat + (1 - g) * h_qsum  # Eq. 8

            query = h_qsum if self.config.pointer_query == "memory" else c_qsum
            pointers = (c_p @ self.linear(f"answer.{side}", query) for side in ("start", "end"))
            heads = ("kinds", "yesno", "followup")
            yield *pointers, *(self.linear(f"answer.{h}", c_psum, h_qsum) for h in heads)  # Eq. 9

    def self_attention(self, x):
        if self.config.self_attention == "raw":
            return softmax(x @ x.T)
        x = np.maximum(x @ self.w["interact.projection"], 0)
        return softmax(x @ x.T - 1e30 * np.eye(len(x)))
