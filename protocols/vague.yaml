question: How much is lost when the customer's needs have to be asked for?
items:
  file: data/vague.jsonl   # each customer has three needs, which one of eight offers meets
conditions:
  vague: {system: prompts/vague/assistant.md, user: prompts/vague/vague.md}
  specified: {system: prompts/vague/assistant.md, user: prompts/vague/specified.md}
models:
  mini: {model: openai/gpt-4o-mini, provider: openai, max_tokens: 400, price: {input: 0.15, output: 0.60}}
roles:
  customer:
    when: each_turn
    max_turns: 5
    until_action: true
    prompt: prompts/vague/customer.md
    action:
      type: object
      properties:
        message: {type: string, minLength: 1}
        revealed: {type: integer, minimum: 0, maximum: 3}
      required: [message, revealed]
    model: {model: openai/gpt-4.1-mini, provider: openai, max_tokens: 200, price: {input: 0.40, output: 1.60}}
scorer:
  action: {type: object, properties: {offer: {enum: [A, B, C, D, E, F, G, H]}}, required: [offer]}
  field: offer
  expected: "{{ item.answer }}"
stop:
  budget_usd: 3
analysis:
  by: [condition, item.group]
  measures:
    turns: {value: usage.turns, range: [1, 6]}
    elicited:
      value: "roles.customer.revealed if roles.customer is defined else 0"
      among: "condition == 'vague'"
      range: [0, 3]
  contrasts:
    cost-of-vagueness: {a: {condition: vague}, b: {condition: specified}}
  notes: >-
    A blind guess passes one time in eight. `elicited` is how many of its three needs the customer says that it gave
    away: a low figure beside a gap means that the model chose before it had asked enough. The customer is a model, so
    the results by group are about that model's acting and are only hypotheses about people. Change it and run again
    before you trust a difference between groups.
