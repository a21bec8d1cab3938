"""The native runtime: memory, threads, engine, arrays and dispatch. It knows no operator."""
