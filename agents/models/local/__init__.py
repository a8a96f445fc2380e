"""A Hugging Face model in this process. Only `model` is light to import.

A call goes down these layers:

- `model`, `loading`: options, and one load for each process.
- `decoder`, `generation`, `conversation`: a call, as a generator that asks for predictions.
- `engine`, `batching`, `kv_cache`: continuous batching, with a prefix cache.
- `transformer`: one forward pass, through `llama` or, for other models, `transformers_model`.
- `int8`, `matmul`, `attention`, `layer_kernels`: the CPU kernels.
"""
