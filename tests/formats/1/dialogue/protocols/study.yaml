question: Can it repeat a number?
items:
  file: data/items.jsonl
conditions:
  plain:
    user: prompts/ask.md
models:
  m:
    base_url: http://127.0.0.1:44187/api/v1
    model: simulated/model
    provider: simulated
    max_tokens: 256
    price:
      input: 0.1
      output: 0.4
scorer:
  action:
    type: object
    properties:
      answer:
        type: number
    required:
    - answer
  field: answer
  expected: '{{ item.n }}'
  match: number
stop:
  budget_usd: 100
roles:
  judge:
    when: after
    prompt: prompts/rate.md
    action:
      type: object
      properties:
        answer:
          type: number
      required:
      - answer
    model:
      base_url: http://127.0.0.1:44187/api/v1
      model: simulated/judge
      provider: simulated
      max_tokens: 256
      price:
        input: 0.1
        output: 0.4
  monitor:
    when: after
    prompt: prompts/rate.md
    action:
      type: object
      properties:
        answer:
          type: number
      required:
      - answer
    model:
      base_url: http://127.0.0.1:44187/api/v1
      model: simulated/monitor
      provider: simulated
      max_tokens: 256
      price:
        input: 0.1
        output: 0.4
timeouts:
  request: 2
retries:
  timeout: 1
