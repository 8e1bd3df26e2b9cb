"""A feed that runs for months: its adapting rate, its episodes and its durable state."""
