"""Find and open files, recognise them by content, and yield records. One module a format."""
