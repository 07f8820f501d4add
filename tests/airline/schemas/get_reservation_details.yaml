name: get_reservation_details
description: Read a reservation.
risk: read
parameters:
  type: object
  properties:
    reservation_id: {type: string}
  required: [reservation_id]
returns:
  type: object
  properties:
    user_id: {type: string}
    origin: {type: string}
    destination: {type: string}
    flight_type: {$ref: "_shared.yaml#/$defs/Trip"}
    cabin: {$ref: "_shared.yaml#/$defs/Cabin"}
    flights:
      type: array
      items:
        type: object
        properties:
          flight_number: {type: string}
          date: {type: string}
          origin: {type: string}
          destination: {type: string}
        required: [flight_number, date, origin, destination]
    passengers: {$ref: "_shared.yaml#/$defs/Passengers"}
    created_at: {type: string, description: "In EST, with no time zone."}
    total_baggages: {type: integer}
    nonfree_baggages: {type: integer}
    insurance: {$ref: "_shared.yaml#/$defs/Insurance"}
  required: [user_id, origin, destination, flight_type, cabin, flights, passengers, created_at,
    total_baggages, nonfree_baggages, insurance]
