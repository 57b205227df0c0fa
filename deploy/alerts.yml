# Prometheus rules for the output of `gridjob status --prometheus`.
groups:
  - name: gridjob
    rules:
      - alert: GridjobNotReporting
        expr: absent(gridjob_healthy) or time() - node_textfile_mtime_seconds{file=~".*gridjob.prom"} > 3600
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "gridjob's metrics are missing or old."}
      - alert: GridjobCannotCheck
        expr: gridjob_healthy == 0 unless on (instance) gridjob_check_healthy
        for: 30m
        labels: {severity: critical}
        annotations: {summary: "gridjob cannot read its settings or its database."}
      - alert: GridjobForecastsStale
        expr: gridjob_check_healthy{item="slot"} == 0
        for: 30m
        labels: {severity: critical}
        annotations: {summary: "Planners are seeing old forecasts."}
      - alert: GridjobFeedSilent
        expr: gridjob_check_healthy{item="feed"} == 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.subject }} feed has fallen silent."}
      - alert: GridjobNeedsAttention
        expr: gridjob_check_healthy{item!~"slot|feed"} == 0
        for: 2h
        labels: {severity: warning}
        annotations: {summary: "gridjob status reports a problem with {{ $labels.item }}."}
