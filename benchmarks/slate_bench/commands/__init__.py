"""The commands of `slate-bench`. Each imports its libraries when it runs, so that help is quick."""
