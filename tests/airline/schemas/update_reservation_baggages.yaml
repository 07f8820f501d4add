name: update_reservation_baggages
description: Change a reservation's bags.
risk: write
parameters:
  type: object
  properties:
    reservation_id: {type: string}
    total_baggages: {type: integer}
    nonfree_baggages: {type: integer}
    payment_id: {type: string}
  required: [reservation_id, total_baggages, nonfree_baggages, payment_id]
facts:
  reservation: {tool: get_reservation_details, arguments: {reservation_id: args.reservation_id}}
  user: {tool: get_user_details, arguments: {user_id: facts.reservation.user_id}}
checks:
  # Modifying, bags: their number may only go up.
  - name: no_bag_removed
    require: args.total_baggages >= facts.reservation.total_baggages
    message: Bags can be added, but not removed.
  # Booking, payment: only what the profile already holds may be charged.
  - name: payment_in_profile
    require: args.payment_id in facts.user.payment_methods
    message: That payment method is not in the user's profile.
  # Booking, bags: membership and cabin set each passenger's free bags, and the rest are paid for.
  # Bags that were paid for before a move to a better cabin may stay so.
  - name: bags_charged
    require: >-
      [[0, args.total_baggages - size(facts.reservation.passengers) * {
        'regular': {'basic_economy': 0, 'economy': 1, 'business': 2},
        'silver': {'basic_economy': 1, 'economy': 2, 'business': 3},
        'gold': {'basic_economy': 2, 'economy': 3, 'business': 3}
      }[facts.user.membership][facts.reservation.cabin]].max()].all(owed,
        owed <= args.nonfree_baggages
        && args.nonfree_baggages <= [owed, facts.reservation.nonfree_baggages].max())
    message: Exactly the bags beyond the free allowance must be counted as paid.
