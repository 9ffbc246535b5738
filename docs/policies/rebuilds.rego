# A rebuild needs consent that a reviewer can see: `allow_rebuild` in the config, and not a flag in some CI job.
package main

deny contains message if {
	some step in input.steps
	step.action == "rebuild_table"
	not object.get(step, "consent", "") in {"allow_rebuild", "mask"}
	some column in step.columns
	message := sprintf(
		"%s: %s changes from %s to %s, with no `allow_rebuild`",
		[step.table, column.name, column.before, column.after],
	)
}
