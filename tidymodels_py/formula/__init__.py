"""Formula text: reading it into terms, and evaluating the expressions inside them."""
