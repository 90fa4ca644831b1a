from ledger.recipients.intent.language import GAP, NEAR, Language

_TEXTS = (
    r"(?:mensajes?|mensajitos|textos?|sms|notificaciones|avisos|alertas|recordatorios|publicidad|promociones"
    r"|propaganda|ofertas|spam|comunicaciones)"
)
_SOME_TEXTS = (
    r"(?:(?:mas|estos|estas|esos|sus|tus|vuestros|los|las|la|su|de|ningun|otro|tantos|todos|con|este|tipo)"
    rf" ){{0,4}}{_TEXTS}"
)
_WRITE = r"(?:escrib|contact|molest|text[ei]|mensaje|llam\w+ ni (?:me )?escrib)\w+"
_SEND = r"(?:mand|envi)\w+"
_STOP = r"(?:dej(?:a|e|en|ad|ar)|par(?:a|e|en|ad|ar)) de"
_LIST = rf"(?:listas?|base de datos|sistema|contactos|registros?|{_TEXTS})"
_REMOVE = r"(?:quit|borr|elimin|sac|saqu|retir|remuev|remov|exclu)\w+"

SPANISH = Language(
    keywords=r"baja|(?:dar|darme|darse) de baja|desuscribir(?:me|se)?|detener|paren|parar",
    weak_keywords=(
        r"alto|pare|para|basta|cancelar|fin|salir|terminar|detente|detengan|eliminar|cancelar suscripcion|no mas"
    ),
    fillers=r"por ?favor|porfa|gracias|hola|ya|ahora|buen[oa]s (?:dias|tardes|noches)|favor de",
    requests=(
        r"no (?:me |nos )(?:(?:vuelva\w*|volvais) a |siga\w* |este\w* )?"
        r"(?:escrib(?:a|as|an|ais|ir|iendo)|contact(?:e|es|en|ar|ando)|molest(?:es|en|e|ar|ando)|texte(?:e|es|en|ar))"
        r"(?:$| (?:mas|nunca|de nuevo|otra vez|a este|ni))",
        rf"no (?:vuelva\w*|volvais) a (?:{_WRITE}|{_SEND} (?:{_SOME_TEXTS}|nada))",
        r"no (?:me |nos )?(?:(?:vuelva\w*|volvais) a |siga\w* |este\w* )?(?:mand|envi)(?:e|es|en|eis|ar|ando)(?:me)? "
        rf"(?:{_SOME_TEXTS}|nada|mas$)",
        rf"{_STOP} (?:{_WRITE}|{_SEND}(?:$| {_SOME_TEXTS}| esto| cosas)|recibir {_SOME_TEXTS})",
        r"no (?:quiero|deseo|queremos|me interesa|necesito|autorizo) "
        rf"(?:(?:seguir )?(?:recibir|recibiendo) )?{_SOME_TEXTS}",
        rf"no (?:quiero|deseo) (?:que me (?:sigan )?(?:{_WRITE}|{_SEND} (?:{_SOME_TEXTS}|nada|mas))|ser contactad[oa])",
        rf"no mas {_TEXTS}|(?:cancel|deten|par|desactiv|suspend)(?:ar|er|e|en|gan?) {_SOME_TEXTS}",
        r"(?:darme|denme|deme|dame|dadme|me (?:den|des|de|doy|dais)|me (?:quiero|pueden|puede) dar) de baja"
        r"(?:$| (?:de (?:est\w+|sus?|tus?|l\w+ (?:lista|mensajes|sms))))",
        r"(?:solicito|quiero|pido) la baja$|desuscrib\w+",
        r"(?:retiro|revoco) (?:mi|el) (?:consentimiento|permiso|autorizacion)",
        rf"{_REMOVE}(?: (?:mi|este) (?:numero|telefono|nombre|contacto)| mis datos)? de{NEAR} {_LIST}(?<=\w)"
        r"(?! de (?:espera|la compra))",
        rf"{_REMOVE} (?:mi|este) numero$",
    ),
    hints=(
        r"(?:numero|persona|telefono) (?:esta |es )?(?:equivocad[oa]|incorrect[oa]|erroneo)",
        r"(?:equivoc\w+) de (?:numero|persona|telefono|destinatario)",
        r"no soy (?:esa persona|la persona|quien|cliente)|(?:numero|telefono) no (?:es de|pertenece|le pertenece)",
        r"no es (?:el|su) (?:numero|telefono)(?: de|$)|no conozco a (?:esa|esta|nadie|ningun)\w*",
        r"aqui no (?:vive|hay (?:ningun|nadie con))\w*",
        r"dej(?:ame|eme|enme|adme|en|e) (?:en paz|tranquil[oa])|me dej\w+ en paz|vete (?:a la|al) \w+",
        r"vayanse (?:a la|al) \w+",
        rf"por ?que (?:me )?(?:sigu\w+ (?:{_WRITE}|{_SEND}|llegando)|escrib\w+)",
        r"(?:quien les? dio|quien te dio|(?:de donde|como) (?:sac|consigu|obtuv|tien)\w+) mi numero",
        rf"(?:hart[oa]s?|cansad[oa]s?|basta|suficiente)(?: de| con)?(?: recibir)? {_SOME_TEXTS}|demasiados {_TEXTS}",
        r"es (?:spam|acoso)|como spam|(?:los|les|te) (?:voy a )?(?:denunci|bloque|report)\w+",
        r"voy a (?:denunciar|bloquear|reportar)(?:l[oe]s|te| este numero)",
        r"(?:nunca|no) (?:me (?:suscribi|inscribi|he suscrito)$"
        rf"|(?:pedi|solicite|autorice|acepte)(?: recibir)? (?:{_SOME_TEXTS}|esto$))",
        r"no (?:quiero|deseo)(?: seguir)? (?:(?:recibir|recibiendo) (?:nada|mas|esto)(?: mas)?$|saber (?:nada|mas))",
        rf"(?:darme|denme|me den) de baja|no (?:molest\w+|escrib\w+ mas)$(?<!molesta)|no me {_WRITE}{GAP} mas$",
        r"(?:quita|quite|borra|borre|elimina|elimine|saca|saque)n?me$|cancel\w+ (?:mi|la) suscripcion$",
    ),
    outbursts=(
        r"no insista[ns]?|dej\w+ de (?:joder|chingar|fregar|fastidiar|insistir)|basta|no me interesa",
        r"no estoy interesad[oa]|(?:esta|estan|estas) equivocad[oa]s? de numero|equivocado|alto|no mas",
    ),
    refusals=(
        r"(?:dej|par)(?:en|ad|e|ar)(?! (?:el|la|un|en|aqui)\b)|deten(?:er|gan|ga)|de baja"
        r"|(?:quit|borr|elimin|sac|saqu|retir)\w*me|no (?:quiero|deseo|me interesa) (?:recibir|mas|seguir)|no mas"
        r"|basta"
    ),
    weak_refusals=(
        r"cancel\w+|elimin\w+|quit\w+|suspend\w+|desactiv\w+|no (?:quiero|deseo|necesito|me interesan?|autorizo)"
        r"|molest\w+|evit\w+|absten\w+"
    ),
    our_texts=(
        r"mensajes|textos|sms|notificaciones|alertas|recordatorios|publicidad|promociones|(?:su|esta|tu) lista"
        r"|contactarme|escribirme"
    ),
    neutral=(
        r"yo|me|mi|que|de|a|con|esto|eso|estos|nada|mas|todo|quiero|deseo|pueden|puede|dar|darme|recibir|informacion"
        r"|numero|la|lista|enviar|enviarme|mandar|mandarme|no|si|dije|les"
    ),
    harmless=(
        r"no (?:me )?(?:quiero |queria |deseo )?"
        rf"(?:dej\w+ de \w+|(?:darme|den|des|de|dar) de baja|{_REMOVE}|cancel\w+)",
        r"(?:di|puse|escribi|marque|mande|envie)(?: \w+){0,2} numero (?:equivocado|incorrecto)|me equivoque de \w+",
        r"planta baja",
    ),
    doubts=(r"si(?= \w)(?<!^si)|como|cuando|hasta|antes|despues|solo|sobre|de noche|correo",),
    signatures=(r"enviado (?:desde|de) mi \w+.*",),
    reactions=(
        r"(?:no )?le (?:gust|encant)\w+|se rio de|le hizo gracia|enfatizo|exclamo|dudo (?:de|sobre)|reacciono\b.{0,20}",
    ),
    before_a_name=r"no soy|no es|no conozco a",
    shorthand={
        "msj": "mensaje",
        "msjs": "mensajes",
        "kiero": "quiero",
        "xfa": "porfa",
        "resibir": "recibir",
        "vaja": "baja",
    },
    often_mistyped="mensajes equivocado",
)
