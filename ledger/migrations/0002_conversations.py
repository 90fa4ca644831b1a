"""From 0.1.0 to 0.2.0. It is one migration, so that an upgrade is all or nothing."""

import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

from ledger.migrations import _from_0_1_0

# For each of these, Django would copy SQLite's whole table of messages.
IN_PLACE = [
    "RENAME COLUMN resend_of_id TO predecessor_id",
    "RENAME COLUMN resent_as_id TO successor_id",
    "ADD COLUMN decided_by varchar(200) NOT NULL DEFAULT ''",
    "ADD COLUMN sensitive boolean NOT NULL DEFAULT FALSE",
    "ADD COLUMN succession varchar(12) NOT NULL DEFAULT ''",
    "ADD COLUMN times_asked_again smallint NOT NULL DEFAULT 0 CHECK (times_asked_again >= 0)",
    "ADD COLUMN why_again text NOT NULL DEFAULT ''",
]


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.RunSQL([f"ALTER TABLE ledger_message {change}" for change in IN_PLACE])],
            state_operations=[
                migrations.RenameField(
                    model_name="message",
                    old_name="resend_of",
                    new_name="predecessor",
                ),
                migrations.RenameField(
                    model_name="message",
                    old_name="resent_as",
                    new_name="successor",
                ),
                migrations.AddField(
                    model_name="message",
                    name="decided_by",
                    field=models.CharField(blank=True, max_length=200),
                ),
                migrations.AddField(
                    model_name="message",
                    name="sensitive",
                    field=models.BooleanField(default=False),
                ),
                migrations.AddField(
                    model_name="message",
                    name="succession",
                    field=models.CharField(
                        blank=True,
                        choices=[
                            ("resend", "Resent by an operator"),
                            ("edit", "Edited by an approver"),
                            ("replacement", "Replaced by the host"),
                            ("new_wording", "Asked for again in other words"),
                        ],
                        max_length=12,
                    ),
                ),
                migrations.AddField(
                    model_name="message",
                    name="times_asked_again",
                    field=models.PositiveSmallIntegerField(default=0),
                ),
                migrations.AddField(
                    model_name="message",
                    name="why_again",
                    field=models.TextField(blank=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("issuer", models.CharField(blank=True, max_length=500)),
                ("subject", models.CharField(blank=True, max_length=255)),
                ("needs_second_factor", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="AgentCountry",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("region", models.CharField(max_length=3)),
                ("first_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "verbose_name_plural": "agent countries",
            },
        ),
        migrations.CreateModel(
            name="ConsentRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(db_index=True, max_length=64)),
                ("sandbox", models.BooleanField(default=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("opted_out", "Opted out"),
                            ("lifted", "Opt-out lifted"),
                            ("start_ignored", "Replied START, and the opt-out still stands"),
                            ("possible", "Possible opt-out"),
                            ("cleared", "Possible opt-out cleared"),
                        ],
                        max_length=16,
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("console", "Console"),
                            ("import", "Import"),
                            ("agent", "Agent"),
                            ("provider", "Provider"),
                            ("reply", "Reply"),
                        ],
                        max_length=12,
                    ),
                ),
                ("actor", models.CharField(max_length=200)),
                ("note", models.TextField(blank=True)),
                ("provider", models.CharField(blank=True, max_length=20)),
                ("our_number", models.CharField(blank=True, max_length=200)),
                ("stands", models.BooleanField(default=False)),
                ("blocked_by_provider", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="FeedEntry",
            fields=[
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.agent",
                    ),
                ),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "agent_id", "sequence", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("sequence", models.PositiveBigIntegerField()),
                ("type", models.CharField(max_length=32)),
                ("at", models.DateTimeField()),
                ("code", models.CharField(blank=True, max_length=100)),
            ],
            options={
                "verbose_name_plural": "feed entries",
            },
        ),
        migrations.CreateModel(
            name="OwedOptOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ],
        ),
        migrations.CreateModel(
            name="PossibleOptOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(db_index=True, max_length=64)),
                ("sandbox", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "verbose_name": "possible opt-out",
            },
        ),
        migrations.CreateModel(
            name="ReplyPart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=20)),
                ("provider_message_id", models.CharField(max_length=255)),
                ("number", models.CharField(blank=True, db_index=True, max_length=20)),
                ("to", models.CharField(blank=True, max_length=200)),
                ("reference", models.CharField(max_length=255)),
                ("position", models.PositiveSmallIntegerField()),
                ("total", models.PositiveSmallIntegerField()),
                ("text", models.TextField(blank=True)),
                ("sent_at", models.DateTimeField(null=True)),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="webhook",
                        serialize=False,
                        to="ledger.agent",
                    ),
                ),
                ("url", models.CharField(max_length=2000)),
                ("secret", models.CharField(max_length=100)),
                ("set_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("position", models.PositiveBigIntegerField()),
                ("free_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("failing_since", models.DateTimeField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                ("error", models.CharField(blank=True, max_length=200)),
                ("gave_up_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="WebhookPost",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sequence", models.PositiveBigIntegerField()),
                ("due_at", models.DateTimeField(null=True)),
                ("give_up_at", models.DateTimeField()),
                ("failures", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.RemoveIndex(
            model_name="message",
            name="message_recipient",
        ),
        migrations.AddField(
            model_name="agent",
            name="alert_emails",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="agent",
            name="alert_webhook",
            field=models.CharField(blank=True, max_length=2000),
        ),
        migrations.AddField(
            model_name="agent",
            name="allow_non_geographic",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="agent",
            name="daily_spend",
            field=models.DecimalField(blank=True, decimal_places=2, max_digits=12, null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="inbound_numbers",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="agent",
            name="providers",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="agent",
            name="sensitive_purposes",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="alert",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="ledger.agent",
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="longest_quiet",
            field=models.DurationField(null=True),
        ),
        migrations.AddField(
            model_name="attempt",
            name="webhook_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="breaker",
            name="pace",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="breaker",
            name="paced_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="breaker",
            name="throttled_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="dailytotal",
            name="held",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="dailytotal",
            name="repeats_micros",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="dailytotal",
            name="stopped_segments",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="discrepancy",
            name="explanation",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="ledger.event",
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="charged_micros",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="charged_on",
            field=models.DateField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="delivered_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="estimate_micros",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="followers",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="in_reply_to",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="left_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="metadata",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="send_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="reply",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="replies",
                to="ledger.agent",
            ),
        ),
        migrations.AddField(
            model_name="reply",
            name="message",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="replies", to="ledger.message"
            ),
        ),
        migrations.AddField(
            model_name="reply",
            name="public_id",
            field=models.UUIDField(null=True, unique=True),
        ),
        migrations.AddField(
            model_name="reply",
            name="sandbox",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="reply",
            name="sequence",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="reply",
            name="to",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="tally",
            name="countries",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="tally",
            name="days",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="installation",
            name="table_oid",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="tally",
            name="last_entry",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="delivery",
            field=models.CharField(
                blank=True,
                choices=[
                    ("", "On its way"),
                    ("delivered", "Delivered"),
                    ("undelivered", "Undelivered"),
                    ("cancelled", "Cancelled"),
                ],
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="event",
            name="kind",
            field=models.CharField(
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
                    ("unmarked", "Finding taken back"),
                    ("resent", "Resent"),
                    ("edited", "Edited and approved"),
                    ("replaced", "Replaced"),
                    ("paused", "Paused"),
                    ("resumed", "Resumed"),
                    ("opted_out", "Opted Out"),
                    ("opted_in", "Opted In"),
                    ("possible_opt_out", "Possible opt-out"),
                    ("opt_out_cleared", "Possible opt-out cleared"),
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
        migrations.AlterField(
            model_name="message",
            name="halt",
            field=models.CharField(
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
                    ("replaced", "Another message took its place before it was sent."),
                    ("redacted", "Its text had been redacted, so it could not be tried again."),
                    ("broken_template", "Its template does not give a text that can be sent."),
                    ("no_provider", "No provider that can send it is configured."),
                    ("internal_error", "smsguard failed while preparing it; the log has the details."),
                ],
                max_length=32,
            ),
        ),
        migrations.AlterField(
            model_name="notice",
            name="channel",
            field=models.CharField(
                choices=[
                    ("webhook", "Webhook"),
                    ("email", "E-mail"),
                    ("team_webhook", "Team's webhook"),
                    ("team_email", "Team's e-mail"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="optout",
            name="source",
            field=models.CharField(
                choices=[
                    ("console", "Console"),
                    ("import", "Import"),
                    ("agent", "Agent"),
                    ("provider", "Provider"),
                    ("reply", "Reply"),
                ],
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="part",
            name="delivery",
            field=models.CharField(
                blank=True,
                choices=[
                    ("", "On its way"),
                    ("delivered", "Delivered"),
                    ("undelivered", "Undelivered"),
                    ("cancelled", "Cancelled"),
                ],
                max_length=12,
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(
                    ("kind__in", ["finding", "halted", "held", "lapsed", "receipt", "reworded"]), _negated=True
                ),
                fields=["at", "id"],
                name="event_audit",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["recipient", "expires_at"], name="message_recipient"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                django.db.models.functions.text.Upper("purpose"), models.F("id"), name="message_purpose"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("redacted_at", None), ("send_at__isnull", False)),
                fields=["send_at"],
                name="message_booked",
            ),
        ),
        migrations.AddIndex(
            model_name="reply",
            index=models.Index(fields=["agent", "sequence"], name="reply_agent"),
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.UniqueConstraint(
                condition=models.Q(("subject", ""), _negated=True),
                fields=("issuer", "subject"),
                name="account_one_per_identity",
            ),
        ),
        migrations.AddField(
            model_name="agentcountry",
            name="agent",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.agent"
            ),
        ),
        migrations.AddField(
            model_name="consentrecord",
            name="reply",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="ledger.reply",
            ),
        ),
        migrations.AddField(
            model_name="feedentry",
            name="message",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.message",
            ),
        ),
        migrations.AddField(
            model_name="feedentry",
            name="reply",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.reply",
            ),
        ),
        migrations.AddField(
            model_name="owedoptout",
            name="message",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.message"
            ),
        ),
        migrations.AddField(
            model_name="possibleoptout",
            name="reply",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="possible_opt_out", to="ledger.reply"
            ),
        ),
        migrations.AddConstraint(
            model_name="replypart",
            constraint=models.UniqueConstraint(fields=("provider_message_id", "provider"), name="reply_part_once"),
        ),
        migrations.AddField(
            model_name="webhookpost",
            name="webhook",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="posts", to="ledger.webhook"
            ),
        ),
        migrations.AddIndex(
            model_name="webhookpost",
            index=models.Index(fields=["webhook", "due_at", "sequence"], name="webhook_post_due"),
        ),
        migrations.AddConstraint(
            model_name="webhookpost",
            constraint=models.UniqueConstraint(fields=("webhook", "sequence"), name="webhook_post_once"),
        ),
        migrations.RunPython(_from_0_1_0.carry_over),
        migrations.RemoveField(
            model_name="discrepancy",
            name="explained",
        ),
        migrations.RemoveField(
            model_name="tally",
            name="held_today",
        ),
        migrations.RemoveField(
            model_name="tally",
            name="refused_today",
        ),
        migrations.RemoveField(
            model_name="tally",
            name="segments_today",
        ),
    ]
