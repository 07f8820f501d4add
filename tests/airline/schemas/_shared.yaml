# Contracts for the tools of tau-bench's airline, with checks written from its policy alone.
# The comment above each check gives the rule that it states.
#
# The policy fixes the time at 15:00 EST on 2024-05-15, so the checks use that and not `now`.
# It also wants a yes from the user before each write. The agent asks for that in the conversation,
# so the writes are `write` and not `high`. No expression can state the rules about what the agent
# says and asks, nor those that turn on the user's reasons, which no call carries.
$defs:
  Cabin: {enum: [basic_economy, economy, business]}
  Trip: {enum: [one_way, round_trip]}
  Insurance: {enum: ["yes", "no"]}
  Flights:
    type: array
    items:
      type: object
      properties: {flight_number: {type: string}, date: {type: string}}
      required: [flight_number, date]
  Passengers:
    type: array
    items:
      type: object
      properties: {first_name: {type: string}, last_name: {type: string}, dob: {type: string}}
      required: [first_name, last_name, dob]
  Route:
    type: object
    properties: {origin: {type: string}, destination: {type: string}, date: {type: string}}
    required: [origin, destination, date]
  Offer:
    type: object
    properties:
      flight_number: {type: string}
      status: {type: string}
      prices: {type: object, additionalProperties: {type: number}}
    required: [flight_number, status, prices]
