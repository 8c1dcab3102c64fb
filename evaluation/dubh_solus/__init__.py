"""What only Dubh Solus can measure: honesty, and the posterior and guesses at the opposing hand."""
