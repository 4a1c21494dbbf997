"""A survey or a trend, in the formats that other systems read."""
