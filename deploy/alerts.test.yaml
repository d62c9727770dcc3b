# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: quiet in the first minute, and each alert once in the second, however many web servers report
    interval: 1m
    input_series:
      - { series: retinaq_oldest_urgent_seconds, values: 14000 15000 }
      - { series: 'retinaq_cases_overdue{tier="urgent", instance="a"}', values: 0 16 }
      - { series: 'retinaq_cases_overdue{tier="urgent", instance="b"}', values: 0 16 }
      - { series: 'retinaq_cases_overdue{tier="audit"}', values: 40 40 }
      - { series: 'retinaq_referrals_overdue{action="immediate"}', values: 0 2 }
      - { series: 'retinaq_referrals_overdue{action="routine"}', values: 0 5 }
      - { series: retinaq_oldest_message_seconds, values: 1790 1850 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 0m
        exp_samples: [{ labels: "{}", value: 0 }]
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - { labels: '{alertname="RetinaqUrgentUnread", severity="ticket"}', value: 1 }
          - { labels: '{alertname="RetinaqUrgentOverdue", severity="page"}', value: 1 }
          - { labels: '{alertname="RetinaqUrgentReferralsOverdue", severity="page"}', value: 1 }
          - { labels: '{alertname="RetinaqReferralsOverdue", severity="ticket"}', value: 1 }
          - { labels: '{alertname="RetinaqMessagesStuck", severity="ticket"}', value: 1 }
