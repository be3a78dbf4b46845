# A real model with no key: `make local` serves it on this machine, and collects and reports this study.
# The model is tiny, so expect wrong, malformed and truncated replies, and see how each is accounted for.
question: Does a line of working help a very small model with arithmetic?
items:
  file: data/local.jsonl
conditions:
  direct: {user: prompts/local/direct.md}
  working: {user: prompts/local/working.md}
models:
  smol:
    api: openai
    base_url: http://127.0.0.1:8000/v1
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    max_tokens: 64
    price: {input: 0, output: 0}
    params: {temperature: 0}
scorer:
  action:
    type: object
    properties: {answer: {type: number}}
    required: [answer]
  field: answer
  expected: "{{ item.answer }}"
  match: number
stop:
  budget_usd: 0
analysis:
  contrasts:
    working-helps: {a: {condition: working}, b: {condition: direct}}
