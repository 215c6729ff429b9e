"""Pure statistics on numbers and arrays. A figure that the data cannot give is None, never NaN or infinity."""
