"""Image files as RGB pixels with their mask, scale and place, read by window."""
