# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy watch raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="oodit"}', values: 1x1500}
      - {series: oodit_open_episodes, values: 0x1500}
      - {series: oodit_unsent_events, values: 0x1400 1x5 0x100}
      - {series: oodit_adapting, values: 0x1400 1x100}
      - {series: 'oodit_inputs_total{verdict="known"}', values: 0+95x1500}
      - {series: 'oodit_inputs_total{verdict="unreadable"}', values: 0+5x1500}
      - {series: 'oodit_reloads_total{outcome="refused"}', values: 0x1500}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 1404m, exp_samples: []}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 1490m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="oodit"}', values: 0x1500}
      - {series: oodit_open_episodes, values: 1x1500}
      - {series: oodit_unsent_events, values: 3x1500}
      - {series: oodit_adapting, values: 1x1500}
      - {series: 'oodit_inputs_total{verdict="known"}', values: 0+50x1500}
      - {series: 'oodit_inputs_total{verdict="unreadable"}', values: 0+50x1500}
      - {series: 'oodit_reloads_total{outcome="refused"}', values: 0x1470 1x30}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 1490m
        exp_samples: [{labels: "{}", value: 6}]
