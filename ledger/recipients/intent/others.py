"""The keywords and commonest sentences of further languages."""

from ledger.recipients.intent.language import NEAR, Language

ITALIAN = Language(
    keywords=r"disiscrivimi|disiscrivetemi|disiscrizione",
    weak_keywords=r"annulla|ferma|cancellami|cancellatemi",
    fillers=r"per favore|grazie",
    requests=(
        r"non (?:mi )?(?:scriv|contatt|disturb)\w+ piu|non (?:mi )?(?:mand|invi)\w+ (?:piu|altri) (?:messaggi|sms)",
        r"smett\w+ di (?:scrivermi|contattarmi|(?:mandar|inviar)\w+ (?:messaggi|sms))|basta (?:messaggi|sms)",
        rf"non (?:voglio|desidero)(?: piu)? ricevere{NEAR} (?:messaggi|sms)",
        rf"(?:cancell|rimuov|togli)\w+mi dall\w+{NEAR} lista",
    ),
    hints=(r"numero sbagliato|sbagliato numero|lascia\w*mi in pace",),
)

DUTCH = Language(
    keywords=r"afmelden|uitschrijven",
    weak_keywords=r"opzeggen",
    fillers=r"alstublieft|alsjeblieft|aub|graag|bedankt",
    requests=(
        r"(?:wil|stuur\w*)(?: \w+)? geen (?:berichten|sms\w*)|^geen (?:berichten|sms\w*) meer",
        r"stop met (?:sms\w*|berichten)",
    ),
    hints=(r"verkeerde? nummer|laat (?:me|mij) met rust",),
)

ELSEWHERE = Language(
    keywords=r"стоп|отписаться|退订|退訂|取消订阅|配信停止|수신거부|الغاء الاشتراك"
    r"|הסר|avsluta|avregistrera|afmeld|lopeta|rezygnuje",
    weak_keywords=r"td|停止|توقف|الغاء|iptal|berhenti|unreg",
    fillers=r"пожалуиста",
    requests=(),
    hints=(),
)
