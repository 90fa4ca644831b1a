from ledger.recipients.intent.language import GAP, NEAR, Language

_TEXTS = (
    r"(?:(?:werbe|text)?nachrichten|nachricht|sms|werbung|benachrichtigungen|erinnerungen|mitteilungen|angebote|spam"
    r"|newsletter|infos)"
)
_WRITE = r"(?:(?:an)?schreib|kontaktier|belastig|nerv|sims|zuspamm|spamm)\w*"
_LIST = r"(?:liste|verteiler|\w+verteiler|datenbank|system|kartei|kontakten|kontaktliste)"
_REMOVE = r"(?:losch|entfern|streich|nehm|nimm|trag|austrag|raus|heraus)\w*"
_NO_MORE = r"(?:nicht (?:mehr|weiter|wieder|langer|noch ?(?:ein)?mal)|nie (?:wieder|mehr))"

GERMAN = Language(
    keywords=r"stopp|abmelden|abmeldung|abbestellen|austragen|aufhoren",
    weak_keywords=r"ende|halt|beenden|schluss|stoppen|widerruf|kundigen|abbrechen",
    fillers=r"bitte|danke|vielen dank|hallo|guten tag|sofort|jetzt|endlich|einfach|umgehend|doch|mfg|lg|verdammt",
    requests=(
        rf"keine(?:rlei)?(?: weiteren?)? {_TEXTS}(?: \w+){{0,3}} mehr|keine weiteren? {_TEXTS}|^keine {_TEXTS}$",
        rf"(?:will|mochte|wunsche|brauche|schick\w*|send\w*){NEAR} "
        rf"(?:keine(?:rlei)? (?:{_TEXTS}|kontakt\w*)|(?:diese|ihre|eure|die) {_TEXTS} nicht"
        r"|nichts mehr (?:von|erhalten|bekommen))",
        rf"{_WRITE}(?: sie)? (?:mir|mich|uns|diese nummer) {_NO_MORE}",
        rf"{_NO_MORE} (?:{_WRITE}|(?:kontaktiert|angeschrieben|belastigt))",
        r"(?:schick|send)\w*(?: sie)? mir nichts mehr",
        r"(?:hor(?:e|en|t)?(?: sie)?(?: damit)? auf|aufhoren|unterlassen sie(?: es)?)\s(?:\w+ ){0,5}"
        rf"(?:zu {_WRITE}|anzuschreiben|zuzuspammen|{_TEXTS})",
        rf"(?:{_REMOVE}(?: sie)? )?(?:mich|meine (?:\w*nummer|daten)|diese nummer) (?:aus|von|vom){NEAR} {_LIST}",
        rf"(?:aus|von|vom){NEAR} {_LIST} {_REMOVE}",
        r"(?:losch|entfern)\w*(?: sie)? (?:meine|diese) \w*nummer$|nummer (?:loschen|entfernen)$",
        r"(?:mochte|will) mich (?:abmelden|austragen)$|melden? (?:sie )?mich ab$|meldet mich ab$",
        rf"{_TEXTS} (?:abbestellen|abmelden|stoppen|einstellen|beenden|deaktivieren|abstellen)",
        rf"stopp\w*(?: sie)? (?:die|diese|alle) {_TEXTS}",
        rf"(?:widerrufe|entziehe){GAP} (?:einwilligung|zustimmung|erlaubnis|einverstandnis)",
        rf"(?:einwilligung|zustimmung) zuruck|widerspreche{GAP} (?:{_TEXTS}|kontaktaufnahme|nutzung)",
    ),
    hints=(
        r"falschen? (?:\w*nummer(?<!bestellnummer)(?<!hausnummer)(?<!kundennummer)(?<!rechnungsnummer)"
        r"(?<!sendungsnummer)|person)",
        r"falsche[rn] empfanger|falsch verbunden|nummer (?:geirrt|vertan|gehort nicht|gehort (?:jemand|mir nicht))",
        r"(?:kenne|gibt es|wohnt)(?: hier)? (?:keine?n?|niemand\w*)(?: \w+)? (?:mit (?:dem|diesem) namen|namens)",
        r"bin nicht (?:herr|frau|die person|der gesuchte)",
        r"(?:mich|uns) in (?:ruhe|frieden)|verpiss\w* (?:dich|euch)|(?:ihr nervt|sie nerven|du nervst)",
        rf"(?:warum|wieso){GAP} (?:standig|immer noch|dauernd|immer wieder|diese){NEAR} {_TEXTS}",
        rf"(?:warum|wieso) schreib\w+ (?:sie|ihr|du) mir|woher{NEAR} meine \w*nummer",
        rf"(?:genug|schluss|zu viele)(?: mit| von)?(?: den| diesen| euren| ihren| der| dem)? {_TEXTS}|{_TEXTS} nerven",
        r"(?:ist|als|wegen) (?:spam|belastigung)|bundesnetzagentur|(?:blockiere|melde) (?:sie|euch|diese nummer)$",
        r"(?:nie|nicht)(?: dafur)? (?:eingewilligt|zugestimmt)|nie(?: dafur)? angemeldet",
        r"(?:will|mochte) (?:das|die|diese) nicht mehr(?: bekommen| erhalten)?$",
        rf"{_TEXTS} (?:unerwunscht|nicht erwunscht)",
    ),
    outbursts=(
        r"\Aloschen\Z|(?:ich habe )?kein interesse(?: mehr)?|es reicht|schluss damit",
        r"hor(?:t|en sie)?(?: damit)? auf(?: damit)?|hau ab|haut ab|lass\w*(?: sie)? das",
    ),
    refusals=(
        r"stopp\w*|aufhoren|hor\w*(?: sie)? auf|unterlass\w+|abbestell\w+|austragen"
        r"|(?:losch|entfern|streich)\w*(?: sie)? (?:mich|meine \w*nummer|meine daten)|(?:will|mochte) nichts mehr"
    ),
    weak_refusals=(
        r"abmeld\w+|beenden|einstellen|deaktivier\w+|abschalten|kundig\w+"
        r"|(?:will|mochte|brauche|wunsche)(?: \w+){0,3} (?:keine?|nicht)|verzichte|sehen sie von|abzusehen|nerv\w+"
        r"|schluss"
    ),
    our_texts=(
        r"nachrichten|sms|werbung|benachrichtigungen|newsletter|verteiler|kontaktaufnahme|zuzutexten|anzuschreiben"
    ),
    neutral=r"ich|mich|mir|sie|ihr|das|dies|damit|alles|es|will|mochte|konnen|konnt|nein|und|mit|dem|mist|quatsch",
    harmless=(
        rf"nicht (?:abmelden|abbestellen|austragen|aufhoren|stoppen|loschen|(?:aus|von){NEAR} {_LIST})",
        r"(?:habe|hab|hatte)(?: \w+){0,3} falsche \w*nummer",
        rf"(?:bekomme|erhalte|kriege|habe|kommen|kam)(?: \w+){{0,3}} keine(?: weiteren?)? {_TEXTS}",
    ),
    doubts=(r"wie|wenn|falls|bis|vor \d+|nach \d+|nur|ausser|nachts|mail",),
    signatures=(r"von meinem \w+.* gesendet", r"gesendet (?:von|mit) .*"),
    reactions=(r"gefallt(?: mir| nicht)?|hat|liebt|lachte uber|reagierte\b.{0,20}",),
    before_a_name=r"bin nicht|kenne keinen?|hier (?:gibt es|wohnt) keine?n?",
    shorthand={"aufhoeren": "aufhoren", "hoeren": "horen", "loeschen": "loschen", "moechte": "mochte"},
    often_mistyped="nachrichten abbestellen",
)
