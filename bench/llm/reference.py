"""The llm suite's reference: transformers in f64, on the weights that the gguf package decodes.

Usage: reference.py CHECKPOINT FILE RUNS

RUNS is a JSON list with each side's tokens and its file of logits. For each, this prints the
greatest error of a logit, as a share of the greatest logit.
"""

import json
import sys
from typing import Any

import gguf
import numpy as np
import torch
import transformers


def load(checkpoint: str, file: str) -> Any:
    model = transformers.LlamaForCausalLM.from_pretrained(checkpoint, dtype=torch.float64)
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        tensor = tensors.pop(names.get_name(name, try_suffixes=(".weight",)))
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # RoPE pairs neighbours in GGUF, and the two halves of a head in transformers.
            values = values.reshape(-1, model.config.head_dim // 2, 2, values.shape[1]).swapaxes(
                1, 2
            )
        parameter.data = torch.tensor(values.reshape(parameter.shape), dtype=torch.float64)
    if tensors:
        sys.exit(f"The reference has no use for {', '.join(tensors)}.")
    return model


def main(checkpoint: str, file: str, runs: str) -> None:
    model = load(checkpoint, file)
    errors = []
    for tokens, logits_file in json.loads(runs):
        found = np.fromfile(logits_file, np.float32).reshape(-1, model.config.vocab_size)
        # It follows the side's own tokens, so that a near tie does not part them.
        with torch.inference_mode():
            logits = model(torch.tensor([tokens[:-1]]), logits_to_keep=len(found)).logits
        expected = logits[0].numpy()
        errors.append(float(np.abs(found - expected).max() / np.abs(expected).max()))
    print(json.dumps(errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
