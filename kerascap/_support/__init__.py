"""What any program needs: messages, atomic writes, paths, and the registry of parts."""
