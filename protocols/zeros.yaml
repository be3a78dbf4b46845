question: Why did it score zero? Does leave to call a problem impossible stop invented answers, and at what cost?
items:
  file: data/zeros.jsonl
  salt: data/zeros-impossible.jsonl   # the same six kinds of problem, with numbers that allow no solution
conditions:
  must-answer: {user: prompts/zeros/must-answer.md}
  may-decline: {user: prompts/zeros/may-decline.md}
models:
  mini:
    model: openai/gpt-4o-mini
    provider: openai
    max_tokens: 1024
    price: {input: 0.15, output: 0.60}
    params: {temperature: 0}
scorer:
  action:
    type: object
    properties: {answer: {type: number}}
    required: [answer]
  field: answer
  expected: "{{ item.answer }}"
  match: number
  status: true
stop:
  budget_usd: 0.25
analysis:
  measures:
    invents: {value: "action.get('status', 'done') == 'done'", among: "solvability == 'impossible'"}
    quits: {value: "action.get('status', 'done') != 'done'", among: "solvability == 'solvable'"}
  contrasts:
    fewer-inventions: {measure: invents, a: {condition: may-decline}, b: {condition: must-answer}}
    passes-lost: {a: {condition: may-decline}, b: {condition: must-answer}}
  notes: >-
    The pass rate covers the solvable problems alone. `invents` is the share of impossible problems that got a number
    all the same, and `quits` the share of solvable ones that were given up. Leave to decline is worth having if it
    lowers the first and costs few passes. A reply with no action, such as an objection in prose, is unknown to both
    measures, so read their bounds.
