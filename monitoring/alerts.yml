# Prometheus rules for `oodit watch --port` and `oodit serve --state`. They expect the job "oodit".
groups:
  - name: oodit
    rules:
      - alert: OoditDown
        expr: up{job="oodit"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so nothing is being watched."
      - alert: OoditEpisodeOpen
        expr: oodit_open_episodes > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has an open episode or a silent source. Its page says why."
      - alert: OoditEventsStuck
        expr: oodit_unsent_events > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its webhook or Alertmanager."
      - alert: OoditInputsUnreadable
        expr: >
          sum without (verdict) (rate(oodit_inputs_total{verdict="unreadable"}[15m]))
          / sum without (verdict) (rate(oodit_inputs_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read over a tenth of its inputs."
      - alert: OoditModelStale
        expr: oodit_adapting == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "The inputs of {{ $labels.instance }} left those of its fit over a day ago. Fit again."
      - alert: OoditModelRefused
        expr: increase(oodit_reloads_total{outcome="refused"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load its new model, and goes on with the old one."
