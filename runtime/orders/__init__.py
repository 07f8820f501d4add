"""The example: an order desk whose tools a model may call."""
