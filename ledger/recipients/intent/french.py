from ledger.recipients.intent.language import GAP, NEAR, Language

_TEXTS = (
    r"(?:messages?|sms|textos?|notifications?|rappels|alertes|pubs?|publicites?|offres|spams?|envois|communications?"
    r"|sollicitations?)"
)
_SOME_TEXTS = rf"(?:(?:de|des|ces|vos|tes|les|tous|tout|toute|aucun|dautres|ce|genre|votre|avec|la) ){{0,4}}{_TEXTS}"
_WRITE = (
    r"(?:mecri\w+|me (?:re)?(?:contact|harcel|derang|sollicit|spamm|text|relanc|demarch)\w+|nous (?:ecri|contact)\w+"
    r"|memmerder|mimportuner)"
)
_STOP = r"(?:arret(?:e|ez|er)|cess(?:e|ez|er)|stopp(?:e|ez|er))"
_LIST = rf"(?:listes?|fichiers?|bases?|contacts|repertoire|{_TEXTS})"
_REMOVE = r"(?:retir|supprim|enlev|effac|ray|sort)\w+"

FRENCH = Language(
    keywords=r"arret(?:e|ez|er)?|desabonne(?:r|ment)?|desinscri(?:re|ption)",
    weak_keywords=r"annuler|stopper|stoppez|cessez|resilier|quitter",
    fillers=(
        r"sil (?:vous|te) plait|svp|(?<=\w )stp|merci(?! d)|merci de|veuillez|bonjour|bonsoir|maintenant|cordialement"
        r"|putain"
    ),
    requests=(
        rf"{_STOP} (?:de )?(?:{_WRITE}|(?:m|d)envoyer(?:$| {_SOME_TEXTS}| ca))",
        rf"(?:{_STOP}|stop|stop aux?) {_SOME_TEXTS}",
        rf"ne (?:{_WRITE} (?:plus|jamais)|(?:plus|jamais)(?: jamais)? "
        rf"(?:{_WRITE}|(?:menvoyer|recevoir) {_SOME_TEXTS}|etre contactee?))",
        rf"(?:menvo[iy]e\w*|nenvoyez) (?:plus|jamais)(?: jamais)?(?:$| {_SOME_TEXTS}| rien)(?<!vous ne menvoyez plus)",
        r"(?:veux|souhaite|desire|voulons|souhaitons) (?:plus|pas) "
        rf"(?:(?:recevoir )?{_SOME_TEXTS}|etre (?:contacte|derange|sollicite|demarche)e?s?|que vous {_WRITE}"
        r"|rien recevoir)",
        r"(?:desabonn|desinscri)\w+ moi|me (?:desabonn|desinscri)\w+|etre (?:desabonne|desinscrit)e?",
        rf"(?:{_REMOVE} (?:moi|mon (?:numero|nom)|ce numero|mes coordonnees)|me {_REMOVE}|etre {_REMOVE}) des?{NEAR}"
        rf" {_LIST}(?! dattente)",
        rf"(?:{_REMOVE}|oubliez) (?:mon|ce) numero$|(?:retire|revoque) mon (?:consentement|accord|autorisation)",
        rf"^plus (?:de|aucun) {_TEXTS}$",
    ),
    hints=(
        r"(?:mauvais|faux|erreur de|pas le bon) (?:numero|destinataire)",
        r"(?:mauvaise|pas la bonne|erreur de|erreur sur la) personne|tromp\w+ de (?:numero|personne|destinataire)",
        r"vous faites erreur",
        r"nest (?:pas|plus) (?:le|son) (?:numero|portable)(?:$| d\w+)",
        r"numero (?:nappartient|nest) (?:plus|pas) (?:a|celui)|ne connais pas (?:cette personne|de \w+$)",
        r"personne de ce nom|(?:ne suis pas|suis pas) (?:cette personne|la personne|cliente?$)",
        r"laiss\w+ moi (?:tranquille|en paix)|me laisser tranquille|(?:fout|fich)\w* moi la paix|lach\w+ moi",
        r"(?:allez vous|va te) faire \w+",
        rf"pourquoi{GAP} (?:{_WRITE}|continuez)|(?:comment|ou){GAP} (?:eu|obtenu|trouve) mon numero",
        r"qui vous a donne mon numero",
        rf"(?:marre|assez|ras le bol|trop)(?: de recevoir)? {_SOME_TEXTS}|(?:cest du|comme|pour) (?:spam|harcelement)",
        r"vous (?:signale|bloque)r?|bloctel",
        rf"jamais (?:demande|accepte|consenti)(?: a| de)?(?: recevoir)? (?:{_SOME_TEXTS}|ca$)",
        rf"jamais (?:inscrit|abonne)e?$|nen veux plus|veux plus (?:rien|recevoir ca|entendre parler)|{_WRITE} plus$",
        r"desabonnement|desinscription",
    ),
    outbursts=(
        r"ne plus (?:envoyer|contacter|ecrire)|ninsistez (?:pas|plus)|ca suffit|assez|degage[zs]?",
        r"(?:je (?:ne )?suis )?(?:pas|plus) interessee?|ca (?:ne )?minteresse pas|arrete[z]? ca",
    ),
    refusals=(
        r"arret(?:ez|er)|darreter|cess(?:ez|er)|stopper|(?:retir|supprim|enlev|effac)\w+ (?:moi|mon numero)"
        r"|(?:veux|souhaite) plus|refuse"
    ),
    weak_refusals=(
        r"annul\w+|supprim\w+|desactiv\w+|resili\w+|interromp\w+|suspend\w+|(?:veux|souhaite) pas|(?:pas|plus) besoin"
        r"|marre|mettre fin"
    ),
    our_texts=(
        r"messages|sms|textos|notifications|alertes|pubs?|publicites?|(?:votre|cette|vos) listes?|tout contact|envois"
        r"|me contacter|mecrire"
    ),
    neutral=(
        r"je|ne|me|moi|vous|de|ca|cela|ceci|tout|rien|en|les|recevoir|veux|voudrais|pouvez|pourriez|merci|non|avec"
        r"|suite|ai|jai|dit"
    ),
    harmless=(
        r"(?:narret|ne cess)\w+ pas(?: de)? \w+|pas (?:me |etre )?(?:desabonn|desinscri|arret)\w+",
        r"ne me (?:desabonn|desinscri|retir|supprim)\w+ pas",
        r"(?:jai|je vous ai)(?: \w+){1,3} mauvais numero|me suis trompee? de \w+|mauvais numero de (?!tel)\w+",
    ),
    doubts=(r"comment|quand|avant|apres|jusqu\w+|sauf|seulement|uniquement|la nuit|le soir|mail",),
    signatures=(r"envoye (?:de|depuis) mon \w+.*",),
    reactions=(r"a (?:aime|adore|ri de|souligne)|aime|adore|na?\W?a?ime pas|a (?:reagi|ajoute)\b.{0,40}",),
    before_a_name=r"je ne suis pas|ce nest pas",
    shorthand={
        "arette": "arrete",
        "arrette": "arrete",
        "arretter": "arreter",
        "arrettez": "arretez",
        "aretez": "arretez",
    },
    often_mistyped="desabonner desinscrire",
)
