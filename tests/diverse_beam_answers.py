"""Record transformers 4's diverse beams on toy models, since transformers 5 no longer has them.

pip install --no-deps --target FOLDER transformers==4.46.3 tokenizers==0.20.3 "huggingface_hub<1"
PYTHONPATH=FOLDER:tests python tests/diverse_beam_answers.py
"""

import json
import random

import numpy as np
from places import CASES
from toy import ToyModel

FILE = CASES / "diverse-beams.jsonl"
PIECES = "abcdefghijkl"


def main():
    import torch
    import transformers
    from transformers.modeling_outputs import CausalLMOutputWithPast

    class Table(transformers.GPT2LMHeadModel):
        def forward(self, input_ids, **_):
            replies = [tuple(row[1:]) for row in input_ids.tolist()]
            rows = np.array([[*np.log(self.toy.table(reply)), -1e9] for reply in replies], dtype=np.float32)
            return CausalLMOutputWithPast(logits=torch.from_numpy(rows)[:, None])

    end, pad, rng, lines = len(PIECES), len(PIECES) + 1, random.Random(0), []
    model = Table(transformers.GPT2Config(vocab_size=pad + 1, n_layer=1, n_embd=4, n_head=1))
    for seed in range(60):
        model.toy, (width, groups) = ToyModel(PIECES, seed=seed), rng.choice([(2, 2), (4, 2), (4, 4), (6, 3), (6, 2)])
        own = {"diversity_penalty": rng.choice([0.3, 1.0, 5.0]), "length_penalty": rng.choice([0.0, 0.5, 1.0, 2.0])}
        most = rng.choice([3, 6, 12])
        output = model.generate(
            torch.tensor([[end]]), num_beams=width, num_beam_groups=groups, num_return_sequences=width,
            max_new_tokens=most, eos_token_id=end, pad_token_id=pad, use_cache=False, output_scores=True,
            return_dict_in_generate=True, **own,
        )  # fmt: skip
        beams = [[token for token in row[1:] if token != pad] for row in output.sequences.tolist()]
        scenario = {"strategy": {"kind": "beam", "width": width, "groups": groups, **own}, "max_tokens": most}
        scores = [round(score, 5) for score in output.sequences_scores.tolist()]
        lines.append(json.dumps({"seed": seed, "scenario": scenario, "beams": beams, "scores": scores}))
    FILE.write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"{len(lines)} searches by transformers {transformers.__version__}")


if __name__ == "__main__":
    main()
