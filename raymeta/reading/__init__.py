"""Files to a `Dataset`, with a `Decision` for each guess.

`formats` turns a file into a `Table` of cells, and knows no biology. `layouts` finds its samples and
features, `joins` their labels, and `inference` the outcome, the patients, the leaks and the transform.
"""
