"""Pictures. Each draws on the `ax` that it is given, and uses pyplot only when given none."""
