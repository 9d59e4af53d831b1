"""Who answers: presets as data, and a dialect where a provider's wire differs from the standard."""
