name: cancel_reservation
description: Cancel all of a reservation.
risk: write
parameters:
  type: object
  properties:
    reservation_id: {type: string}
  required: [reservation_id]
facts:
  reservation: {tool: get_reservation_details, arguments: {reservation_id: args.reservation_id}}
checks:
  # Cancelling: once a part of the trip has been flown, it is a matter for a person.
  - name: not_flown
    require: facts.reservation.flights.all(f, f.date >= '2024-05-15')
    message: Part of this trip is in the past. Transfer the user to a human agent.
  # Cancelling: allowed in the first 24 hours, in business, or with insurance. It is also allowed
  # if the airline called the flight off, which no tool tells, so a person decides the rest.
  - name: may_be_cancelled
    require: >-
      facts.reservation.cabin == 'business' || facts.reservation.insurance == 'yes'
      || timestamp('2024-05-15T15:00:00-05:00') - timestamp(facts.reservation.created_at + '-05:00')
        <= duration('24h')
    otherwise: review
    message: This can be cancelled only if the airline cancelled a flight.
