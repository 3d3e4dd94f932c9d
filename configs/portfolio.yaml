# The search of `effort: best`. Lamina has this file built in. To change the search, copy the section into your config.
# Each trial changes a few keys of the automatic choices. Trials with the same layers and epochs train together.
sweep:
  folds: 5
  ensemble: greedy
  portfolio:
    # The model of `effort: normal`, then one that favours thresholds, and one that favours smooth curves.
    - {optimizer.lr: 0.007}
    - {model.dropout: 0.15, model.embedding: {ramps: 0.9, waves: 0, negative_slope: 0}, optimizer.lr: 0.004}
    - {model.dropout: 0.02, model.embedding: {ramps: 0.1, waves: 0}, optimizer.lr: 0.009}

    # Single networks that train long, for tables with little noise.
    - {model.members: 1, model.activation: GELU, model.dropout: 0.15,
       model.embedding: {ramps: 1.3, sigma: 1.5},
       optimizer.lr: 0.003, optimizer.weight_decay: 0.09, train.epoch_factor: 2.4}
    - {model.members: 1, model.activation: GELU, model.dropout: 0.25,
       model.embedding: {ramps: 0, waves: 0.5},
       optimizer.lr: 0.005, optimizer.weight_decay: 0.09, train.epoch_factor: 2.4}
    - {model.members: 1, model.activation: GELU, model.dropout: 0.05,
       model.embedding: {ramps: 0.2, waves: 0.6, negative_slope: 0},
       optimizer.lr: 0.006, optimizer.weight_decay: 0.01, train.epoch_factor: 2.4}
    - {model.members: 1, model.activation: GELU, model.dropout: 0.3,
       model.embedding: {ramps: 1.4, waves: 1.4, sigma: 0.35},
       optimizer.lr: 0.008, optimizer.weight_decay: 0.1, train.epoch_factor: 2.4}
    - {model.members: 1, model.activation: GELU, model.dropout: 0.02,
       model.embedding: {ramps: 0.6, sigma: 0.4},
       optimizer.lr: 0.008, optimizer.weight_decay: 0.01, train.epoch_factor: 2.4}

    # Short runs with a strong decay, for noisy tables.
    - {model.members: 1, model.depth: 2, model.activation: GELU, model.dropout: 0.05,
       model.embedding: {ramps: 0.15, waves: 0},
       optimizer.lr: 0.005, optimizer.weight_decay: 1.2, train.epoch_factor: 0.6}
    - {model.members: 1, model.depth: 2, model.activation: GELU, model.dropout: 0.1,
       model.embedding: {ramps: 1, waves: 0, negative_slope: 0},
       optimizer.lr: 0.007, optimizer.weight_decay: 1.2, train.epoch_factor: 0.6}
    - {model.members: 1, model.depth: 2, model.activation: GELU, model.dropout: 0.4,
       model.embedding: {ramps: 0.4, sigma: 0.1},
       optimizer.lr: 0.002, optimizer.weight_decay: 0.5, train.epoch_factor: 0.6}
    - {model.members: 1, model.depth: 2, model.activation: GELU, model.dropout: 0.2,
       model.embedding: {ramps: 0.2, sigma: 1, negative_slope: 0},
       optimizer.lr: 0.01, optimizer.weight_decay: 2.5, train.epoch_factor: 0.6}

    # The numbers as they are, for tables whose columns matter only together, such as pixels.
    - {model.members: 1, model.activation: GELU, model.dropout: 0.15,
       model.embedding: false,
       optimizer.lr: 0.005, optimizer.weight_decay: 0.2, train.epoch_factor: 2.4}
    - {model.members: 1, model.activation: GELU, model.dropout: 0.3,
       model.embedding: false,
       optimizer.lr: 0.008, optimizer.weight_decay: 0.05, train.epoch_factor: 2.4}
    - {model.members: 1, model.activation: GELU, model.dropout: 0.1,
       model.embedding: false,
       optimizer.lr: 0.004, optimizer.weight_decay: 0.15, train.epoch_factor: 2.4, data.normalize: Quantile}
