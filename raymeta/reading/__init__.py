"""Files to a `Dataset`, with a `Decision` for each guess.

`formats` turns a file into a `Table` of cells, and knows no biology. `layouts` finds its samples and
features, `joins` their labels and their other tables, and `inference` the outcome, the patients, the leaks,
the assays and their transforms. `load` goes through these steps for a study, and `new_samples` for a model.
"""
