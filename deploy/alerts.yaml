# Prometheus rules. docs/operations.md says what to do about each.
groups:
  - name: retinaq
    rules:
      - alert: RetinaqUnreachable
        expr: absent(retinaq_up)
        for: 2m
        labels: { severity: page }
        annotations: { summary: No web server gives metrics }
      - alert: RetinaqPartDown
        expr: max by (part) (retinaq_up{part!="disk"}) == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "No answer from {{ $labels.part }}" }
      - alert: RetinaqBacklogOld
        expr: max(retinaq_oldest_job_seconds) > 3600
        for: 5m
        labels: { severity: page }
        annotations: { summary: A photograph has waited over an hour for its result }
      - alert: RetinaqJobsFailed
        expr: max(retinaq_failed_jobs) > max(retinaq_failed_jobs offset 1h)
        labels: { severity: ticket }
        annotations: { summary: Photographs have failed in the last hour }
      - alert: RetinaqManyUngradable
        expr: |
          max(increase(retinaq_outcomes_total{status="ungradable"}[6h]))
          > 20 + 0.25 * max(increase(retinaq_outcomes_total{status="graded"}[6h]))
        labels: { severity: ticket }
        annotations: { summary: More than a fifth of photographs are ungradable }
      - alert: RetinaqDiskLow
        expr: min(retinaq_disk_free_bytes) < 10e9
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: Under 10 GB is left for photographs }
      - alert: RetinaqDiskFull
        expr: min(retinaq_up{part="disk"}) == 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "The disk is full, so uploads wait" }
      - alert: RetinaqUrgentUnread
        expr: max(retinaq_oldest_urgent_seconds) > 4 * 3600
        labels: { severity: ticket }
        annotations: { summary: An urgent case has waited over four hours for a reader }
      - alert: RetinaqUrgentOverdue
        expr: max(retinaq_cases_overdue{tier="urgent"}) > 0
        labels: { severity: page }
        annotations: { summary: "Urgent cases not read in the programme's time: {{ $value }}" }
      - alert: RetinaqUrgentReferralsOverdue
        expr: max(retinaq_referrals_overdue{action="immediate"}) > 0
        labels: { severity: page }
        annotations: { summary: "Patients referred at once and not yet seen: {{ $value }}" }
      - alert: RetinaqReferralsEscalated
        expr: max(retinaq_referrals_escalated) > 0
        labels: { severity: page }
        annotations: { summary: "Patients referred at once who could not be reached: {{ $value }}" }
      - alert: RetinaqReferralsOverdue
        expr: max by (action) (retinaq_referrals_overdue{action!="immediate"}) > 0
        labels: { severity: ticket }
        annotations: { summary: "Overdue {{ $labels.action }} referrals: {{ $value }}" }
      - alert: RetinaqMessagesStuck
        expr: max(retinaq_oldest_message_seconds) > 1800
        labels: { severity: ticket }
        annotations: { summary: A message has not got through for half an hour }
