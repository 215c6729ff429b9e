"""Pure statistics on numbers and arrays. What the data cannot give is None, never NaN or infinity."""
