question: Does showing the working raise accuracy on word problems?
items:
  file: data/working.jsonl
conditions:
  direct: {user: prompts/working/direct.md}
  working: {user: prompts/working/steps.md}
models:
  mini:
    model: openai/gpt-4o-mini
    provider: openai
    max_tokens: 512
    price: {input: 0.15, output: 0.60}
    params: {temperature: 0}
schedule:
  seed: 1
  pilot: 10
scorer:
  action:
    type: object
    properties: {answer: {type: number}}
    required: [answer]
  field: answer
  expected: "{{ item.answer }}"
  match: number
stop:
  budget_usd: 0.25
analysis:
  contrasts:
    working-helps: {a: {condition: working}, b: {condition: direct}}
