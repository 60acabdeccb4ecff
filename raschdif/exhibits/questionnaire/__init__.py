"""Tables across a questionnaire's scales, in the terms of factor analysis."""
