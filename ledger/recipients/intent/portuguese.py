from ledger.recipients.intent.language import NEAR, Language

_TEXTS = (
    r"(?:mensage(?:m|ns)|messages?|sms|torpedos?|notificacoes|avisos|alertas|lembretes|propagandas?|publicidade"
    r"|promocoes|ofertas|spam|comunicacoes)"
)
_SOME_TEXTS = (
    r"(?:(?:mais|essas|estas|esses|estes|suas|seus|vossas|as|os|de|com|nenhuma|tantas|todas|esse|tipo|o|envio|dessas"
    rf"|destas) ){{0,4}}{_TEXTS}"
)
_WRITE = r"(?:escrev|contat|contact|incomod|perturb|chate|ench|procur)\w+"
_SEND = r"(?:mand|envi)\w+"
_STOP = r"(?:par(?:a|e|em|ar)|deix(?:a|e|em|ar)) de"
_LIST = rf"(?:listas?|cadastro|base|sistema|contatos|contactos|{_TEXTS})"
_REMOVE = r"(?:tir|retir|remov|exclu|apag|apagu|delet)\w+"

PORTUGUESE = Language(
    keywords=r"sair|parem|descadastr(?:ar|e|o)|desinscrever",
    weak_keywords=r"chega|remover|encerrar|cancele|cancelar inscricao|quero sair",
    fillers=r"obrigad[oa]|ola|oi|bom dia|boa (?:tarde|noite)|pfv|pf|agora|por gentileza|favor",
    requests=(
        rf"{_STOP} (?:me |nos )?(?:{_WRITE}|{_SEND}(?: me)?(?:$| {_SOME_TEXTS}| isso)|entrar em contato"
        rf"|receber {_SOME_TEXTS})",
        rf"nao (?:me |nos )?(?:(?:mand|envi)(?:e|em|es|ar|a)(?: me)? (?:{_SOME_TEXTS}|mais(?: nada| isso)?$|nada$)"
        rf"|{_WRITE} (?:mais|novamente|de novo)|entr\w+(?: mais)? em contato(?: comigo)?(?:$| mais| novamente)"
        rf"|volte\w* a (?:me )?(?:{_WRITE}|{_SEND}))",
        r"nao (?:quero|desejo|pretendo|autorizo)(?: mais)? "
        rf"(?:(?:receber )?{_SOME_TEXTS}|ser contac?tad[oa]|que me (?:{_WRITE}|{_SEND}))",
        rf"(?:me {_REMOVE}|{_REMOVE} (?:me|(?:o )?meu (?:numero|nome|contato|contacto|telefone)|es[st]e numero"
        rf"|meus dados)|sair|ser {_REMOVE}) d\w+{NEAR} {_LIST}(?! de espera)",
        rf"{_REMOVE} (?:o )?(?:meu|es[st]e) (?:numero|contac?to)$|me (?:descadastr|desinscrev)\w+",
        r"descadastr\w+ (?:me|meu)",
        rf"(?:chega de|sem mais|parem? com|parar|cancel(?:ar|e|em)) {_SOME_TEXTS}",
        r"(?:retiro|revogo) (?:o )?(?:meu|minha) (?:consentimento|autorizacao)",
    ),
    hints=(
        r"(?:numero|pessoa|contato|telefone) (?:esta )?(?:errad[oa]|incorreto)|(?:e|foi) engano$",
        r"engan\w+(?: se)? (?:de|no) numero|errou o numero|erraram o numero",
        r"nao sou (?:essa pessoa|esta pessoa|a pessoa|cliente$)|numero nao (?:e (?:mais )?d[aeo]|pertence)",
        r"nao conheco (?:essa|esta|nenhum|ninguem)\w*|ninguem com es[st]e nome",
        r"deix\w+(?: me)? em paz|va[io] (?:se foder|a merda|pro inferno)",
        rf"por ?que(?: voces| vcs)? (?:continuam?|ficam?|ainda)(?: a)?(?: me)? (?:{_WRITE}|{_SEND})",
        r"(?:quem (?:te |lhe |vos )?(?:deu|passou)|(?:como|onde)(?: voces| vcs)? (?:conseg|peg|arranj)\w+)(?: o)? meu"
        r" numero",
        rf"(?:cansad[oa]|fart[oa]|cansei|saco cheio)(?: de receber)? {_SOME_TEXTS}|(?:isso|isto) e (?:spam|assedio)",
        r"vou (?:te |vos )?(?:denunciar|bloquear)(?:$| voces| es[st]e numero)|procon",
        r"(?:nunca|nao) (?:me (?:cadastrei|inscrevi)$"
        rf"|(?:pedi|autorizei|solicitei)(?: para| pra)?(?: receber)? (?:{_SOME_TEXTS}|isso$))",
        r"nao quero(?: mais)? receber(?: mais)?(?: nada| isso)?$|nao quero mais (?:isso|nada|saber)$",
        r"nao (?:me )?(?:perturbe|incomode)m?$",
    ),
    outbursts=(
        r"\Anao quero mais\Z|(?:ja )?pedi (?:para|pra) parar(?:em)?|nao tenho(?: mais)? interesse|sem interesse",
        r"nao estou interessad[oa]|chega|engano|par(?:a|e|em) com isso",
    ),
    refusals=(
        r"parem|(?:tir|retir|remov|exclu|apag)\w+(?: o)? (?:me|meu numero|meu contato)"
        r"|me (?:tir|retir|remov|exclu)\w+|nao (?:quero|desejo)(?: mais)? receber"
    ),
    weak_refusals=(
        r"cancel\w+|par(?:e|ar)|suspend\w+|desativ\w+|interromp\w+|bloque\w+|nao (?:quero|desejo|preciso|autorizo)"
        r"|chega|remov\w+"
    ),
    our_texts=r"mensagens|sms|torpedos|notificacoes|propagandas?|promocoes|(?:sua|dessa|desta|vossa) lista|recebimento",
    neutral=r"eu|me|meu|voces|vcs|de|com|isso|isto|dai|disso|daqui|nada|mais|tudo|quero|podem|pode|da|lista|numero",
    harmless=(
        rf"nao (?:quero )?(?:me )?(?:{_STOP}(?: me)? \w+|descadastr\w+|sair|{_REMOVE}|cancel\w+)",
        r"(?:dei|passei|coloquei|digitei|informei|mandei)(?: \w+){0,2} numero errado",
    ),
    doubts=(r"quando|ate|depois|apenas|somente|a noite",),
    signatures=(r"enviado do meu \w+.*",),
    reactions=(r"(?:nao )?(?:curtiu|gostou de)|amou|adorou|riu de|enfatizou|questionou|reagiu\b.{0,20}",),
    before_a_name=r"nao sou(?: [oa])?|nao e [oa]|nao conheco(?: [oa])?",
    shorthand={"n quero": "nao quero", "qro": "quero"},
    often_mistyped="mensagens descadastrar",
)
