# A column named like an email address loads only with a mask. A load step lists every column that it writes.
package main

deny contains message if {
	some step in input.steps
	step.action in {"load", "reload"}
	some column in step.columns
	regex.match(`(?i)e[-_ ]?mail([-_ ]?address)?$`, column.name)
	not column.masked
	message := sprintf("%s: %s is not masked", [step.table, column.name])
}
