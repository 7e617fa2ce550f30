"""What the residuals say: each row's influence, and tests of the model's assumptions."""
