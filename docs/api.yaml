# The pages of the Python reference, in order. A public name goes to the page that lists the module
# which defines it or, failing that, the nearest package above it. Names follow this order too.

running:
  title: Running and predicting
  about: Run a recipe or a study, read its result, and load a saved model to score new rows.
  modules: [execution, records.summary, records.trained, data.schema]

estimators:
  title: scikit-learn estimators
  about: Use any model with `fit` and `predict`, in scikit-learn's pipelines and searches.
  modules: [estimators]

data:
  title: Data in memory
  about: The views and labels that models, transforms, corruptors and metrics receive.
  modules: [data.dataset, components.batch]

components:
  title: Components and settings
  about: What every component has in common, which is a name, typed settings and a hook.
  modules: [components.base, hookspecs, errors]

models:
  title: Models and losses
  about: The base classes of a method and of its parts, and what they see while they are fitted.
  modules:
    - training.gradient
    - components.model
    - components.loss
    - components.fuser
    - components.part
    - components.stage
    - training

layers:
  title: Layers and graphs
  about: Encoders, heads, graphs and numerical routines from which a model is composed.
  modules: [nn.layers, nn.heads, nn, components.graph, components.sparse, nn.mixture]

protocols:
  title: Tasks, metrics and splits
  about: The base classes that decide what is predicted, what is hidden and how it is scored.
  modules:
    - components.task
    - components.metric
    - components.splitter
    - components.corruptor
    - data.splits

reading:
  title: Readers and transforms
  about: The base classes that supply and prepare data, and the helpers that build a `Dataset`.
  modules: [components.reader, components.source, components.transform, components, data]

commands:
  title: Commands and evaluation
  about: The options and the evaluation steps from which a plugin builds a command of its own.
  modules: [cli, evaluation.plan, evaluation]

records:
  title: Results and MLflow
  about: Read finished runs from their folders or from MLflow, and write files beside them.
  modules: [analysis, records.stored, records.results, records, tracking]

testing:
  title: Testing a plugin
  about: The contract checks, toy data and a pretended GPU.
  modules: [testing]
