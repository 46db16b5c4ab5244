# Nested cv.glmnet, as a researcher would script it: Rscript nested_glmnet.R TABLE PREDICTIONS
# The outer folds are those of raymeta's predictions.csv. It prints JSON.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
held <- read.csv(arguments[2], colClasses = c(label = "character"))
y <- factor(held$label)
set.seed(0)

start <- proc.time()
table <- read.csv(arguments[1], check.names = FALSE)
x <- as.matrix(table[sapply(table, is.numeric) & names(table) != "label"])
# Skewed assays are logged first, as anyone would do by hand.
if (min(x, na.rm = TRUE) >= 0 && mean(x, na.rm = TRUE) > 2 * median(x, na.rm = TRUE)) {
  x <- log2(x + min(x[x > 0], na.rm = TRUE))
}
family <- if (nlevels(y) == 2) "binomial" else "multinomial"

fit <- function(train) {
  filled <- if (anyNA(x)) na.replace(x, colMeans(x[train, ], na.rm = TRUE)) else x
  model <- cv.glmnet(filled[train, ], y[train], family = family, nfolds = 5)
  chances <- drop(predict(model, filled[!train | all(train), ], s = "lambda.min", type = "response"))
  list(
    chances = if (family == "binomial") cbind(1 - chances, chances) else chances,
    panel = unique(unlist(predict(model, s = "lambda.min", type = "nonzero")))
  )
}

probabilities <- matrix(0, length(y), nlevels(y))
panels <- c()
for (fold in unique(held$fold)) {
  found <- suppressWarnings(fit(held$fold != fold))
  probabilities[held$fold == fold, ] <- found$chances
  panels <- c(panels, sprintf("[%s]", toString(found$panel)))
}
final <- suppressWarnings(fit(rep(TRUE, length(y))))

cat(sprintf(
  '{"classes": [%s], "probabilities": [%s], "panels": [%s], "features": %d, "seconds": %f}',
  toString(dQuote(levels(y), FALSE)), toString(probabilities), toString(panels), ncol(x),
  sum((proc.time() - start)[1:2])
))
