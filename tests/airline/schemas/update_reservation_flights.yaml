name: update_reservation_flights
description: Change a reservation's flights or cabin. List every flight, changed or not.
risk: write
parameters:
  type: object
  properties:
    reservation_id: {type: string}
    cabin: {$ref: "_shared.yaml#/$defs/Cabin"}
    flights: {$ref: "_shared.yaml#/$defs/Flights"}
    payment_id: {type: string}
  required: [reservation_id, cabin, flights, payment_id]
facts:
  reservation: {tool: get_reservation_details, arguments: {reservation_id: args.reservation_id}}
  user: {tool: get_user_details, arguments: {user_id: facts.reservation.user_id}}
  direct:
    tool: search_direct_flight
    arguments:
      origin: facts.reservation.origin
      destination: facts.reservation.destination
      date: args.flights[0].date
  connections:
    tool: search_onestop_flight
    arguments:
      origin: facts.reservation.origin
      destination: facts.reservation.destination
      date: args.flights[0].date
checks:
  # Modifying, flights and cabin: basic economy may move to another cabin, but not to other flights.
  - name: basic_economy_keeps_its_flights
    require: >-
      facts.reservation.cabin != 'basic_economy'
      || (size(args.flights) == size(facts.reservation.flights)
        && facts.reservation.flights.all(old,
          args.flights.exists(f, f.flight_number == old.flight_number && f.date == old.date)))
    message: The flights of a basic economy reservation cannot be changed.
  # Modifying, payment: a change of flights is settled with a gift card or a credit card.
  - name: paid_by_card
    require: >-
      args.payment_id.startsWith('gift_card') || args.payment_id.startsWith('credit_card')
      || (size(args.flights) == size(facts.reservation.flights)
        && facts.reservation.flights.all(old,
          args.flights.exists(f, f.flight_number == old.flight_number && f.date == old.date)))
    message: A change of flights needs a gift card or a credit card.
  # Flights: one that has taken off cannot be booked. Keeping one is no booking.
  - name: no_new_flight_in_the_past
    require: >-
      args.flights.all(f, f.date >= '2024-05-15' || facts.reservation.flights.exists(old,
        f.flight_number == old.flight_number && f.date == old.date))
    message: A flight on a past day cannot be booked.
  # Modifying, flights: origin, destination and type of trip stay. The airports of a flight number
  # that was already in the reservation are known, so such a flight can only start or end the trip
  # where it started or ended before.
  - name: same_ends
    require: >-
      size(args.flights) >= (facts.reservation.flight_type == 'round_trip' ? 2 : 1)
      && facts.reservation.flights.all(old,
        (old.flight_number != args.flights[0].flight_number
          || old.origin == facts.reservation.flights[0].origin)
        && (old.flight_number != args.flights[size(args.flights) - 1].flight_number
          || old.destination
            == facts.reservation.flights[size(facts.reservation.flights) - 1].destination))
    message: The origin, the destination and the type of trip cannot be changed.
  # Booking, payment: only what the profile already holds may be charged.
  - name: payment_in_profile
    require: args.payment_id in facts.user.payment_methods
    message: That payment method is not in the user's profile.
  # The same rule on the route, and that only an available flight can be booked, for a one-way trip
  # whose flights are all new. Flights can only be looked up by route, so no more can be known.
  - name: same_route
    require: >-
      facts.reservation.flight_type != 'one_way' || size(args.flights) > 2
      || facts.reservation.flights.exists(old,
        args.flights.exists(f, f.flight_number == old.flight_number && f.date == old.date))
      || (size(args.flights) == 1 ? facts.direct.map(f, [f]) : facts.connections).exists(trip,
        trip.map(f, f.flight_number) == args.flights.map(f, f.flight_number)
        && trip.all(f, f.status == 'available'))
    message: >-
      The new flights must be available, and go from {facts.reservation.origin}
      to {facts.reservation.destination}.
