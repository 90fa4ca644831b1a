import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import ledger.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("sandbox", models.BooleanField(default=False, verbose_name="test agent")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("paused_at", models.DateTimeField(blank=True, null=True)),
                ("run_budget", models.PositiveIntegerField(blank=True, null=True)),
                ("daily_limit", models.PositiveIntegerField(blank=True, null=True)),
                ("recipient_limit", models.PositiveIntegerField(blank=True, null=True)),
                ("hold_look_alikes", models.BooleanField(default=True)),
                ("require_approval", models.BooleanField(default=False)),
                ("allowed_countries", models.JSONField(blank=True, default=list)),
                ("allowed_recipients", models.JSONField(blank=True, default=list)),
                ("allowed_senders", models.JSONField(blank=True, default=list)),
                ("default_sender", models.CharField(blank=True, max_length=200)),
                ("purposes", models.JSONField(blank=True, default=list)),
                ("urgent_purposes", models.JSONField(blank=True, default=list)),
                ("quiet_start", models.TimeField(blank=True, null=True)),
                ("quiet_end", models.TimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=50)),
                ("key", models.CharField(max_length=255)),
                ("one_off", models.BooleanField(default=False)),
                ("title", models.TextField()),
                ("detail", models.TextField(blank=True)),
                ("path", models.TextField(blank=True)),
                ("raised_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("resolved_at", models.DateTimeField(null=True)),
                ("dismissed_by", models.CharField(blank=True, max_length=200)),
                ("latest_at", models.DateTimeField(null=True)),
                ("has_news", models.BooleanField(default=True)),
                ("told_at", models.DateTimeField(null=True)),
                ("times_told", models.PositiveIntegerField(default=0)),
                ("owes_all_clear", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("prefix", models.CharField(max_length=20)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.UUIDField(default=ledger.ids.new_id, primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                ("round", models.PositiveSmallIntegerField(default=0)),
                ("channel", models.CharField(choices=[("sms", "SMS"), ("push", "Push")], max_length=8)),
                ("target", models.BigIntegerField(default=0)),
                ("provider", models.CharField(max_length=20)),
                ("sender", models.CharField(blank=True, max_length=200)),
                ("probe", models.BooleanField(default=False)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("lease_until", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("latency_ms", models.PositiveIntegerField(null=True)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "In flight"),
                            ("accepted", "Accepted"),
                            ("retry", "Refused for now"),
                            ("permanent", "Rejected"),
                            ("fixable", "Not enabled on the account"),
                            ("config", "Refused for credentials or credit"),
                            ("unknown", "No usable answer"),
                            ("skipped", "Never made"),
                        ],
                        default="pending",
                        max_length=12,
                    ),
                ),
                ("error_code", models.CharField(blank=True, max_length=100)),
                ("error_detail", models.TextField(blank=True)),
                (
                    "verdict",
                    models.CharField(blank=True, choices=[("sent", "Sent"), ("not_sent", "Not Sent")], max_length=12),
                ),
                ("retry_at", models.DateTimeField(null=True)),
                ("counted", models.BooleanField(default=False)),
                ("pinned", models.BooleanField(default=False)),
                ("unreached", models.BooleanField(default=False)),
                ("provider_message_id", models.CharField(blank=True, max_length=255)),
                ("request_id", models.CharField(blank=True, max_length=255)),
                ("idempotent_replay", models.BooleanField(default=False)),
                ("segments", models.PositiveSmallIntegerField(null=True)),
                ("cost_micros", models.BigIntegerField(null=True)),
                ("currency", models.CharField(blank=True, max_length=3)),
                ("provider_state", models.CharField(blank=True, max_length=100)),
                (
                    "delivery",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("delivered", "Delivered"),
                            ("undelivered", "Undelivered"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=12,
                    ),
                ),
                ("poll_at", models.DateTimeField(null=True)),
                ("polls", models.PositiveSmallIntegerField(default=0)),
                ("missing_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Breaker",
            fields=[
                ("provider", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("opened_at", models.DateTimeField(null=True)),
                ("cause", models.TextField(blank=True)),
                ("probes", models.PositiveIntegerField(default=0)),
                ("read_at", models.DateTimeField(null=True)),
                ("may_probe", models.BooleanField(default=False)),
                ("recovered_at", models.DateTimeField(null=True)),
                ("next_slot_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="DailyTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("sandbox", models.BooleanField()),
                ("channel", models.CharField(choices=[("sms", "SMS"), ("push", "Push")], max_length=8)),
                ("purpose", models.CharField(blank=True, max_length=200)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("held", "Held"),
                            ("queued", "Queued"),
                            ("sending", "Sending"),
                            ("accepted", "Accepted"),
                            ("delivered", "Delivered"),
                            ("undelivered", "Undelivered"),
                            ("unknown", "Unknown"),
                            ("dead", "Dead"),
                            ("rejected", "Rejected"),
                            ("denied", "Denied"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=12,
                    ),
                ),
                ("currency", models.CharField(blank=True, max_length=3)),
                ("messages", models.PositiveBigIntegerField()),
                ("segments", models.PositiveBigIntegerField()),
                ("repeats", models.PositiveBigIntegerField()),
                ("priced", models.PositiveBigIntegerField()),
                ("cost_micros", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Device",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.CharField(max_length=200)),
                ("device_id", models.CharField(max_length=200)),
                ("platform", models.CharField(choices=[("apns", "APNs"), ("fcm", "FCM")], max_length=8)),
                ("token", models.CharField(blank=True, max_length=1024)),
                ("time_zone", models.CharField(blank=True, max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[("live", "Live"), ("suspended", "Suspended"), ("retired", "Retired")],
                        default="live",
                        max_length=12,
                    ),
                ),
                ("cause", models.CharField(blank=True, max_length=100)),
                ("registered_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Discrepancy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=20)),
                ("provider_message_id", models.CharField(max_length=255)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("extra", "On the bill, not in the ledger"),
                            ("missing", "In the ledger, unknown to the provider"),
                        ],
                        max_length=8,
                    ),
                ),
                ("sent_at", models.DateTimeField()),
                ("masked_recipient", models.CharField(blank=True, max_length=40)),
                ("cost_micros", models.BigIntegerField(null=True)),
                ("currency", models.CharField(blank=True, max_length=3)),
                ("first_seen_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
                ("alerted", models.BooleanField(default=False)),
                ("explained", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name_plural": "discrepancies",
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("reworded", "Repeated in other words"),
                            ("held", "Held"),
                            ("approved", "Approved"),
                            ("denied", "Denied"),
                            ("granted", "Extra sends granted"),
                            ("halted", "Stopped"),
                            ("cancelled", "Cancellation asked"),
                            ("lapsed", "Call lost"),
                            ("receipt", "Receipt"),
                            ("finding", "Finding"),
                            ("reviewed", "Reviewed"),
                            ("replayed", "Replayed"),
                            ("marked_sent", "Marked Sent"),
                            ("marked_not_sent", "Marked Not Sent"),
                            ("resent", "Resent"),
                            ("paused", "Paused"),
                            ("resumed", "Resumed"),
                            ("opted_out", "Opted Out"),
                            ("opted_in", "Opted In"),
                            ("erased", "Erased"),
                            ("exported", "Exported"),
                            ("agent_added", "Agent Added"),
                            ("key_issued", "Key Issued"),
                            ("key_revoked", "Key Revoked"),
                            ("user_added", "User Added"),
                            ("device_restored", "Device Restored"),
                            ("reconciled", "Reconciliation asked"),
                            ("gap_explained", "Gap Explained"),
                            ("breaker_opened", "Breaker Opened"),
                            ("breaker_closed", "Breaker Closed"),
                            ("changed", "Settings changed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.CharField(max_length=200)),
                ("note", models.TextField(blank=True)),
                ("data", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("secret_digest", models.CharField(blank=True, max_length=64)),
                ("paused_at", models.DateTimeField(null=True)),
                ("redacted_through", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("due_at", models.DateTimeField()),
                ("queue", models.CharField(blank=True, max_length=100)),
                ("running_until", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("failing_since", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(default=ledger.ids.new_id, primary_key=True, serialize=False)),
                ("dedupe_key", models.CharField(max_length=64)),
                ("channel", models.CharField(choices=[("sms", "SMS"), ("push", "Push")], max_length=8)),
                ("step_id", models.CharField(blank=True, max_length=200)),
                ("purpose", models.CharField(max_length=200)),
                ("sandbox", models.BooleanField(default=False)),
                ("urgent", models.BooleanField(default=False)),
                ("recipient", models.CharField(max_length=200)),
                ("sender", models.CharField(blank=True, max_length=200)),
                ("title", models.TextField(blank=True)),
                ("text", models.TextField(blank=True)),
                ("template", models.CharField(blank=True, max_length=200)),
                ("variables", models.JSONField(null=True)),
                ("encoding", models.CharField(blank=True, max_length=8)),
                ("segments", models.PositiveSmallIntegerField(default=0)),
                ("fingerprint", models.BigIntegerField(null=True)),
                ("platform", models.CharField(blank=True, max_length=8)),
                ("device_id", models.CharField(blank=True, max_length=200)),
                ("devices", models.JSONField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("held", "Held"),
                            ("queued", "Queued"),
                            ("sending", "Sending"),
                            ("accepted", "Accepted"),
                            ("delivered", "Delivered"),
                            ("undelivered", "Undelivered"),
                            ("unknown", "Unknown"),
                            ("dead", "Dead"),
                            ("rejected", "Rejected"),
                            ("denied", "Denied"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=12,
                    ),
                ),
                ("code", models.CharField(blank=True, max_length=100)),
                ("detail", models.TextField(blank=True)),
                (
                    "halt",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("opted_out", "The recipient has opted out of texts."),
                            ("country_not_allowed", "This agent may not text the recipient's country."),
                            ("recipient_not_allowed", "The recipient is not on this agent's allow-list."),
                            ("sender_not_allowed", "This agent may not use that sender."),
                            ("no_devices", "The user has no live device that this notification could go to."),
                            ("denied", "A person denied it."),
                            ("expired", "It expired before it could be sent."),
                            ("cancelled", "It was cancelled before it was sent."),
                            ("erased", "The recipient's data was erased before it was sent."),
                            ("resent", "A person replaced it with a new message."),
                            ("broken_template", "Its template does not give a text that can be sent."),
                            ("no_provider", "No provider that can send it is configured."),
                            ("internal_error", "smsguard failed while preparing it; the log has the details."),
                        ],
                        max_length=32,
                    ),
                ),
                ("holds", models.JSONField(null=True)),
                ("lifted", models.JSONField(null=True)),
                ("round", models.PositiveSmallIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("admitted_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField()),
                ("reviewed_at", models.DateTimeField(null=True)),
                ("redacted_at", models.DateTimeField(null=True)),
                ("repeats", models.PositiveBigIntegerField(default=0)),
                ("last_repeat_at", models.DateTimeField(null=True)),
                ("wording", models.BigIntegerField(default=0)),
                ("other_wordings", models.JSONField(null=True)),
                ("provider", models.CharField(blank=True, max_length=20)),
                ("provider_message_id", models.CharField(blank=True, max_length=255)),
                ("request_id", models.CharField(blank=True, max_length=255)),
                ("cost_micros", models.BigIntegerField(null=True)),
                ("currency", models.CharField(blank=True, max_length=3)),
                ("revision", models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.CharField(choices=[("webhook", "Webhook"), ("email", "E-mail")], max_length=10)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.CharField(blank=True, max_length=200)),
                ("sent_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="OptOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("number", models.CharField(blank=True, max_length=20)),
                ("sandbox", models.BooleanField(default=False)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("console", "Console"),
                            ("import", "Import"),
                            ("provider", "Provider"),
                            ("reply", "Reply"),
                        ],
                        max_length=12,
                    ),
                ),
                ("actor", models.CharField(max_length=200)),
                ("note", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "verbose_name": "opt-out",
            },
        ),
        migrations.CreateModel(
            name="Part",
            fields=[
                ("id", models.UUIDField(default=ledger.ids.new_id, primary_key=True, serialize=False)),
                ("provider_message_id", models.CharField(db_index=True, max_length=255)),
                (
                    "delivery",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("delivered", "Delivered"),
                            ("undelivered", "Undelivered"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=12,
                    ),
                ),
                ("cost_micros", models.BigIntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="PollTurn",
            fields=[
                ("provider", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("free_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Reconciliation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=20)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("clean", "No gap"),
                            ("explained", "Gap explained"),
                            ("gap", "Gap"),
                            ("failed", "Could not compare"),
                        ],
                        max_length=12,
                    ),
                ),
                ("summary", models.TextField()),
                ("notes", models.JSONField(default=list)),
                ("evidence", models.TextField(blank=True)),
                ("since", models.DateTimeField(null=True)),
                ("billed", models.PositiveBigIntegerField(null=True)),
                ("expected_low", models.PositiveBigIntegerField(null=True)),
                ("expected_high", models.PositiveBigIntegerField(null=True)),
                ("extra", models.PositiveBigIntegerField(null=True)),
                ("missing", models.PositiveBigIntegerField(null=True)),
                ("could_hide", models.PositiveBigIntegerField(null=True)),
                ("cost_micros", models.BigIntegerField(null=True)),
                ("currency", models.CharField(blank=True, max_length=3)),
                ("readings", models.JSONField(default=list)),
                ("alerted", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Reply",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=20)),
                ("provider_message_id", models.CharField(max_length=255)),
                ("number", models.CharField(db_index=True, max_length=20)),
                ("text", models.TextField(blank=True)),
                ("received_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
            options={
                "verbose_name_plural": "replies",
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200, verbose_name="run id")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("limit", models.PositiveIntegerField()),
                ("used", models.PositiveIntegerField(default=0)),
                ("held", models.PositiveIntegerField(default=0)),
                ("refused", models.PositiveIntegerField(default=0)),
                ("overflow", models.PositiveBigIntegerField(default=0)),
                ("opened_for", models.UUIDField(null=True)),
                ("closes_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.SlugField(max_length=200, unique=True)),
                ("text", models.TextField()),
                ("title", models.TextField(blank=True)),
                (
                    "platform",
                    models.CharField(
                        blank=True,
                        choices=[("apns", "APNs"), ("fcm", "FCM")],
                        help_text="Push only to devices of this platform.",
                        max_length=8,
                    ),
                ),
                ("device_id", models.CharField(blank=True, help_text="Push only to this device.", max_length=200)),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.CreateModel(
            name="WebhookRefusal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=20)),
                ("route", models.CharField(max_length=20)),
                ("reason", models.CharField(max_length=300)),
                ("count", models.PositiveBigIntegerField(default=0)),
                ("last_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("queue", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("host", models.CharField(max_length=255)),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="ledger.agent",
                    ),
                ),
                ("held", models.PositiveIntegerField(default=0)),
                ("overflow", models.PositiveBigIntegerField(default=0)),
                ("last_overflow_at", models.DateTimeField(null=True)),
                ("stale_days", models.JSONField(default=dict)),
                ("day", models.DateField(null=True)),
                ("segments_today", models.PositiveBigIntegerField(default=0)),
                ("held_today", models.PositiveIntegerField(default=0)),
                ("refused_today", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("quiet_end", None), ("quiet_start", None)),
                    models.Q(("quiet_end__isnull", False), ("quiet_start__isnull", False)),
                    _connector="OR",
                ),
                name="agent_quiet_hours_have_both_ends",
            ),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["resolved_at"], name="alert_resolved"),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                condition=models.Q(("resolved_at", None), ("one_off", True), _connector="OR"),
                fields=("kind", "key"),
                name="alert_once",
            ),
        ),
        migrations.AddField(
            model_name="apikey",
            name="agent",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="keys", to="ledger.agent"
            ),
        ),
        migrations.AddField(
            model_name="dailytotal",
            name="agent",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.agent"
            ),
        ),
        migrations.AddField(
            model_name="device",
            name="agent",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="devices", to="ledger.agent"
            ),
        ),
        migrations.AddField(
            model_name="event",
            name="agent",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="events", to="ledger.agent"
            ),
        ),
        migrations.AddConstraint(
            model_name="installation",
            constraint=models.CheckConstraint(condition=models.Q(("id", 1)), name="installation_single_row"),
        ),
        migrations.AddField(
            model_name="message",
            name="agent",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="messages", to="ledger.agent"
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="resend_of",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="ledger.message",
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="resent_as",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="ledger.message",
            ),
        ),
        migrations.AddField(
            model_name="event",
            name="message",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="events", to="ledger.message"
            ),
        ),
        migrations.AddField(
            model_name="discrepancy",
            name="message",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="ledger.message",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="message",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="attempts",
                to="ledger.message",
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="alert",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="notices", to="ledger.alert"
            ),
        ),
        migrations.AddConstraint(
            model_name="optout",
            constraint=models.UniqueConstraint(fields=("digest", "sandbox"), name="opt_out_once"),
        ),
        migrations.AddField(
            model_name="part",
            name="attempt",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="parts", to="ledger.attempt"
            ),
        ),
        migrations.AddField(
            model_name="reconciliation",
            name="explanation",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="ledger.event"
            ),
        ),
        migrations.AddConstraint(
            model_name="reply",
            constraint=models.UniqueConstraint(fields=("provider_message_id", "provider"), name="reply_once"),
        ),
        migrations.AddField(
            model_name="run",
            name="agent",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="ledger.agent"
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="messages", to="ledger.run"
            ),
        ),
        migrations.AddField(
            model_name="event",
            name="run",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="events", to="ledger.run"
            ),
        ),
        migrations.AddConstraint(
            model_name="webhookrefusal",
            constraint=models.UniqueConstraint(fields=("provider", "route", "reason"), name="refusal_per_kind"),
        ),
        migrations.AddConstraint(
            model_name="dailytotal",
            constraint=models.UniqueConstraint(
                fields=("day", "agent", "sandbox", "channel", "purpose", "state", "currency"), name="total_once"
            ),
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(fields=["device_id"], name="device_name"),
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(fields=["status", "changed_at"], name="device_status"),
        ),
        migrations.AddConstraint(
            model_name="device",
            constraint=models.UniqueConstraint(fields=("user_id", "device_id", "agent"), name="device_once_per_user"),
        ),
        migrations.AddConstraint(
            model_name="device",
            constraint=models.UniqueConstraint(
                condition=models.Q(("token__gt", "")), fields=("token", "agent"), name="device_token_once"
            ),
        ),
        migrations.AddIndex(
            model_name="discrepancy",
            index=models.Index(fields=["provider", "last_seen_at"], name="discrepancy_open"),
        ),
        migrations.AddConstraint(
            model_name="discrepancy",
            constraint=models.UniqueConstraint(
                fields=("provider_message_id", "provider", "kind"), name="discrepancy_once"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("lease_until__isnull", False)), fields=["lease_until"], name="attempt_lease"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["provider", "started_at"], name="attempt_bill"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("provider_message_id__gt", "")),
                fields=["provider_message_id"],
                name="attempt_provider_id",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("request_id__gt", "")), fields=["request_id"], name="attempt_request_id"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("poll_at__isnull", False)), fields=["provider", "poll_at"], name="attempt_poll"
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("message", "number"), name="attempt_number_per_message"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lease_until__isnull", False)),
                fields=("message", "target"),
                name="attempt_one_in_flight",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("lease_until__isnull", False), ("outcome", "pending")),
                    models.Q(models.Q(("outcome", "pending"), _negated=True), ("lease_until", None)),
                    _connector="OR",
                ),
                name="attempt_pending_has_lease",
            ),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(fields=("alert", "channel"), name="notice_per_channel"),
        ),
        migrations.AddIndex(
            model_name="reconciliation",
            index=models.Index(fields=["provider", "created_at"], name="reconciliation_newest"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["created_at"], name="run_newest"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("opened_for__isnull", False)), fields=["opened_for", "closes_at"], name="run_opened"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("name", "agent"), name="run_name_per_agent"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(("used__lte", models.F("limit"))), name="run_within_budget"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["recipient", "admitted_at"], name="message_recipient"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["agent", "id"], name="message_agent"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["state", "id"], name="message_state"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(condition=models.Q(("channel", "push")), fields=["id"], name="message_push"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["agent", "channel", "urgent", "due_at"],
                name="message_due",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("state__in", ["held", "queued"])), fields=["expires_at"], name="message_expiry"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(
                    ("reviewed_at", None), ("state__in", ["dead", "expired", "rejected", "undelivered", "unknown"])
                ),
                fields=["state", "changed_at"],
                name="message_to_review",
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("dedupe_key",), name="message_once_per_key"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "state__in",
                        [
                            "held",
                            "queued",
                            "sending",
                            "accepted",
                            "delivered",
                            "undelivered",
                            "unknown",
                            "dead",
                            "rejected",
                            "denied",
                            "expired",
                            "cancelled",
                        ],
                    )
                ),
                name="message_known_state",
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state", "queued"), _negated=True), ("due_at__isnull", False), _connector="OR"
                ),
                name="message_queued_is_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.CheckConstraint(
                condition=models.Q(("due_at", None), ("admitted_at__isnull", False), _connector="OR"),
                name="message_due_has_slot",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["kind", "id"], name="event_kind"),
        ),
    ]
