name: book_reservation
description: Book a trip.
risk: write
parameters:
  type: object
  properties:
    user_id: {type: string}
    origin: {type: string}
    destination: {type: string}
    flight_type: {$ref: "_shared.yaml#/$defs/Trip"}
    cabin: {$ref: "_shared.yaml#/$defs/Cabin"}
    flights: {$ref: "_shared.yaml#/$defs/Flights"}
    passengers: {$ref: "_shared.yaml#/$defs/Passengers"}
    payment_methods: {type: array, items: {type: object, required: [payment_id, amount],
      properties: {payment_id: {type: string}, amount: {type: number}}}}
    total_baggages: {type: integer}
    nonfree_baggages: {type: integer}
    insurance: {$ref: "_shared.yaml#/$defs/Insurance"}
  required: [user_id, origin, destination, flight_type, cabin, flights, passengers, payment_methods, total_baggages, nonfree_baggages, insurance]
facts:
  user: {tool: get_user_details, arguments: {user_id: args.user_id}}
  # A call does not say where a connection is made, and flights can only be looked up by route. So
  # the checks on fares cover direct trips, and one-way trips with one stop.
  outward:
    tool: search_direct_flight
    arguments: {origin: args.origin, destination: args.destination, date: "args.flights[0].date"}
  back:
    tool: search_direct_flight
    arguments: {origin: args.destination, destination: args.origin, date: "args.flights[1].date"}
  connections:
    tool: search_onestop_flight
    arguments: {origin: args.origin, destination: args.destination, date: "args.flights[0].date"}
checks:
  # Booking, passengers: no more than five travel on one reservation.
  - name: five_passengers
    require: size(args.passengers) <= 5
    message: A reservation holds at most five passengers.
  # Booking, payment: up to one certificate, one credit card and three gift cards.
  - name: payment_mix
    require: >-
      size(args.payment_methods.filter(p, p.payment_id.startsWith('certificate'))) <= 1
      && size(args.payment_methods.filter(p, p.payment_id.startsWith('credit_card'))) <= 1
      && size(args.payment_methods.filter(p, p.payment_id.startsWith('gift_card'))) <= 3
    message: Pay with at most one certificate, one credit card and three gift cards.
  # Flights: one that has taken off cannot be booked.
  - name: not_in_the_past
    require: args.flights.all(f, f.date >= '2024-05-15')
    message: A flight on a past day cannot be booked.
  # Booking, payment: only what the profile already holds may be charged.
  - name: payments_in_profile
    require: args.payment_methods.all(p, p.payment_id in facts.user.payment_methods)
    message: Every payment method must be in the user's profile.
  # Booking, bags: membership and cabin set each passenger's free bags, and the rest are paid for.
  - name: bags_charged
    require: >-
      args.nonfree_baggages == [0, args.total_baggages - size(args.passengers) * {
        'regular': {'basic_economy': 0, 'economy': 1, 'business': 2},
        'silver': {'basic_economy': 1, 'economy': 2, 'business': 3},
        'gold': {'basic_economy': 2, 'economy': 3, 'business': 3}
      }[facts.user.membership][args.cabin]].max()
    message: Exactly the bags beyond the free allowance must be counted as paid.
  # Flights: only an available one can be booked. Booking: an extra bag is 50 dollars, and insurance
  # is 30 for each passenger. The next two checks state the same for other trips.
  - name: direct_fare
    require: >-
      args.flight_type != 'one_way' || size(args.flights) != 1
      || facts.outward.exists(f,
        f.flight_number == args.flights[0].flight_number && f.status == 'available'
        && args.payment_methods.map(p, p.amount).sum() == 50 * args.nonfree_baggages
          + size(args.passengers) * (f.prices[args.cabin] + (args.insurance == 'yes' ? 30 : 0)))
    message: The flight must be available, and the payments must add up to fares, bags and insurance.
  - name: connecting_fare
    require: >-
      args.flight_type != 'one_way' || size(args.flights) != 2
      || facts.connections.exists(pair,
        pair.map(f, f.flight_number) == args.flights.map(f, f.flight_number)
        && pair.all(f, f.status == 'available')
        && args.payment_methods.map(p, p.amount).sum() == 50 * args.nonfree_baggages
          + size(args.passengers)
            * (pair.map(f, f.prices[args.cabin]).sum() + (args.insurance == 'yes' ? 30 : 0)))
    message: The flights must be available, and the payments must add up to fares, bags and insurance.
  - name: return_fare
    require: >-
      args.flight_type != 'round_trip' || size(args.flights) != 2 || args.origin == args.destination
      || facts.outward.exists(f, f.flight_number == args.flights[0].flight_number
        && facts.back.exists(b, b.flight_number == args.flights[1].flight_number
          && f.status == 'available' && b.status == 'available'
          && args.payment_methods.map(p, p.amount).sum() == 50 * args.nonfree_baggages
            + size(args.passengers)
              * (f.prices[args.cabin] + b.prices[args.cabin] + (args.insurance == 'yes' ? 30 : 0))))
    message: The flights must be available, and the payments must add up to fares, bags and insurance.
