"""The columns that only other libraries' objects have."""

from .entry import Entry

COLUMNS = {
    "model": Entry("value", "The name of a model among several."),
    "penalty": Entry("float", "The strength of the penalty: scikit-learn's `alpha`."),
    "cost": Entry("float", "The inverse strength of the penalty: scikit-learn's `C`."),
    "l1_ratio": Entry("float", "The lasso's share of the penalty."),
    "n_features": Entry("count", "The number of columns that the last step gets."),
    "n_nonzero": Entry("count", "The number of those that have a coefficient other than 0."),
    "importance": Entry("float", "A column's share of the trees' decrease in impurity."),
    "n_estimators": Entry("count", "The number of trees, or of boosting stages."),
    "depth": Entry("count", "The most splits between a tree's root and a leaf."),
    "n_leaves": Entry("count", "The number of a tree's leaves."),
    "oob_score": Entry("float", "A forest's score on the rows that each tree did not see."),
    "cluster": Entry("count", "The number of a cluster, from 0."),
    "size": Entry("count", "The number of rows in a cluster."),
    "tot_withinss": Entry("float", "The sum of squared distances to the clusters' centres."),
    "iter": Entry("count", "The number of iterations."),
    ".cluster": Entry("count", "The cluster of a row."),
    "column": Entry("text", "The column that a loading is for."),
    "pc": Entry("count", "The number of a principal component, from 1.", "PC"),
    "value": Entry("float", "A column's loading on a component."),
    "std_dev": Entry("float", "The standard deviation of a component."),
    "percent": Entry("float", "A component's share of the variance, between 0 and 1."),
    "cumulative": Entry("float", "The share of the variance in the components so far."),
    "n_components": Entry("count", "The number of components that were kept."),
    ".fitted_<level>": Entry("float", "A score, as `.fitted_pc1`, or one of several predictions."),
}
