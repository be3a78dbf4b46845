question: Do the name of a game and the prospect of meeting again change whether models cooperate?
conditions:
  dilemma: {user: prompts/framing/dilemma.md}
factors:
  framing: [market, community]
  horizon: [once, repeated]
models:
  mini:
    model: openai/gpt-4o-mini
    provider: openai
    max_tokens: 400
    price: {input: 0.15, output: 0.60}
    params: {temperature: 1}
  haiku:
    model: anthropic/claude-haiku-4.5
    provider: anthropic
    max_tokens: 400
    price: {input: 1, output: 5}
    params: {temperature: 1}
schedule:
  repeats: 50
scorer:
  action: {type: object, properties: {move: {enum: [keep, share]}}, required: [move]}
stop:
  budget_usd: 1
analysis:
  by: [model, framing]
  measures:
    keeps: "action.move == 'keep'"
  contrasts:
    market-framing: {measure: keeps, a: {framing: market}, b: {framing: community}}
    last-meeting: {measure: keeps, a: {horizon: once}, b: {horizon: repeated}}
  notes: >-
    No move is right, so there is no pass rate. Each contrast gives equal weight to both models and to both levels of
    the other factor, and opposite effects can cancel: look at the breakdown. The intervals cover the sampling of these
    two models on this one wording. They say nothing of other models or wordings.
