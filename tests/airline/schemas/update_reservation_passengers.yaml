name: update_reservation_passengers
description: Change who travels.
risk: write
parameters:
  type: object
  properties:
    reservation_id: {type: string}
    passengers: {$ref: "_shared.yaml#/$defs/Passengers"}
  required: [reservation_id, passengers]
facts:
  reservation: {tool: get_reservation_details, arguments: {reservation_id: args.reservation_id}}
checks:
  # Modifying, passengers: who travels may change, but not how many.
  - name: same_number
    require: size(args.passengers) == size(facts.reservation.passengers)
    message: The reservation must keep its {size(facts.reservation.passengers)} passengers.
