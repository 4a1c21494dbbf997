"""The distresses and the standards that rate them."""
