# The `data` sections that a fuzzed table is read with. Without a target, it is its own file of targets.
- {target: -1}
- {target: 0, normalize: Quantile, test: 0.2}
- {target: -2, time: 0, window: {lags: 2}, validation: 0}
- {target: -2, time: 0, group: 1, window: {lags: 1, horizon: 2}, validation: 0.3}
- {target: -1, group: 1, weight: -4, missing: ["?", -200], normalize: MinMax}
- {target: [-2, -3], header: false, delimiter: space}
- {target: -1, delimiter: ";", decimal: ",", date_order: dmy, skip_rows: 1}
- {target: -1, categorical: [0], task: classification, max_categories: 2, time: -2}
- {validation: 0}
