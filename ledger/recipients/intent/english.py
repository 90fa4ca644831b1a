from ledger.recipients.intent.language import GAP, NEAR, Language

_TEXTS = (
    r"(?:texts?|messages?|sms|notifications?|alerts?|reminders?|communications?|correspondence|spam|ads|adverts"
    r"|advertisements|promos?|promotions?|marketing|solicitations?|updates|offers|newsletters?)"
)
_TO_TEXT = (
    r"(?:text|message|sms|contact|bother|spam|harass|pester|bug|solicit|disturb|notify|write(?: to)?|reach out to)"
)
_TEXTING = (
    r"(?:texting|messaging|smsing|contacting|bothering|spamming|harassing|pestering|bugging|annoying|soliciting"
    r"|hounding|badgering|nagging|bombarding|disturbing|notifying|reaching out|blowing up|hitting (?:me )?up)"
)
_TEXTED = r"(?:texted|messaged|contacted|bothered|spammed|harassed|notified|solicited|disturbed)"
_ME = r"(?:me|us|(?:this|my|our|the)(?: phone| cell| mobile)? (?:number|phone|cell|mobile|line))"
_MY_DATA = rf"(?:{_ME}|my(?: \w+)? (?:name|info|information|details|data|contact)|\d{{7,}})"
_LIST = (
    r"(?:lists?|database|system|records|contacts|rolls|campaign|distribution|program|programme|service|subscription"
    rf"|marketing|thread|chain|{_TEXTS})"
)
_STOP = r"(?:stop|quit|cease|discontinue|desist from|refrain from|cut out|lay off|knock off)"
_DONT = r"(?:dont|never|not to)(?: you)?(?: ever| dare)?"
_THESE = (
    r"(?:these|those|this|them|all|any|your|the|of|more|further|future|such|other|stupid|automated|daily|text|my|with)"
)
_SOME_TEXTS = rf"(?:{_THESE} ){{0,4}}{_TEXTS}"
_JUNK = r"(?:stuff|crap|shit|junk|garbage|trash|nonsense|rubbish|bs|bullshit|things)"
_AGAIN = r"(?:again|anymore|ever|further|any further|any longer|at all|from now on|in (?:the )?future)"
_DONT_WANT = r"(?:(?:dont|no longer|never|didnt) (?:want|wish|need|care)|(?:would |id )?(?:prefer|rather)(?: to)? not)"
_HEAR = r"(?:to )?(?:receive|get|be getting|be receiving|be sent|keep getting|keep receiving|have|see)"

ENGLISH = Language(
    keywords=(
        r"stop(?: ?(?:all|it|this|that|these|them|already|everything))?|unsub(?:scribed?)?(?: ?(?:me|all))?|opt ?out"
    ),
    weak_keywords=(
        r"(?:cancel|end|quit|revoke|remove)(?: ?(?:all|me|these|consent))?|(?:cancel|end) subscription|delete(?: me)?"
        r"|cease|desist|dnc|dnd|optmeout|stoptexting(?:me)?|stopmessages"
    ),
    fillers=(
        r"please|kindly|just|now|thanks?(?: you)?|thankyou|thx|ty|hi|hello|hey|ok|okay|really|seriously|immediately"
        r"|asap"
        r"|fucking|fuckin|fkn|effing|freaking|frigging|bloody|damn|goddamn|the (?:fuck|hell|f)|ffs|omg|simply|also"
    ),
    requests=(
        r"unsubscrib(?:e|ed|ing)(?! (?:link|button|page|option))",
        rf"opt(?:ing|ed)?(?: {_ME})? ?out",
        rf"{_STOP}(?: with| all| the| your| this)* (?:\w+ (?:and|or) )?{_TEXTING}"
        rf"(?: (?:and|or) \w+)?(?:$| {_ME}| {_AGAIN}| (?:i|im|you|or|and|thank))",
        rf"{_STOP} (?:sending|send)(?: (?:to )?{_ME})?(?:{NEAR} {_SOME_TEXTS}| {_THESE}$|{NEAR} {_JUNK}| anything|$)",
        rf"{_STOP} (?:writing(?: to)?|text|message|contact) {_ME}",
        rf"(?:{_STOP}|end|cancel|disable|deactivate|turn off|switch off|shut off|halt|terminate) {_SOME_TEXTS}",
        rf"(?:{_STOP}|end) all contact",
        rf"turn {_SOME_TEXTS} off",
        rf"{_DONT} (?:\w+ (?:or|and) )?{_TO_TEXT}(?: (?:or|and) \w+)? "
        rf"(?:{_ME}(?: {_AGAIN}|$| (?:i|im|or|on|at this))|{_AGAIN})",
        rf"{_DONT} (?:text|message|contact)(?: it)?$",
        rf"{_DONT} send(?: (?:to )?{_ME})?(?: (?:another|a))? "
        rf"(?:{_SOME_TEXTS}|anything(?: else)?$|(?:anymore|any more)(?:$| {_SOME_TEXTS}| of these)|these$"
        rf"|this {_JUNK})",
        rf"no (?:more|further|future)(?: of)? (?:{_SOME_TEXTS}|contact|{_TEXTING})",
        rf"{_DONT_WANT}(?: {_HEAR})?(?: anymore)? {_SOME_TEXTS}",
        rf"{_DONT_WANT} (?:to )?(?:be {_TEXTED}|hear from (?:you|yall|your))",
        rf"{_DONT_WANT} (?:you|yall)(?: \w+)? (?:to {_TO_TEXT}|{_TEXTING})",
        rf"stop (?:receiving|getting) (?:{_SOME_TEXTS}|these|this)",
        rf"(?:remove|delete|take|drop|strike|erase|get|scrub|purge|exclude|pull|leave|cross) {_MY_DATA}{NEAR} "
        rf"(?:from|off|out of)(?: of)?{GAP} {_LIST}",
        rf"(?:remove|delete|erase|lose|loose|forget) {_ME}(?<!the number)(?<!the phone)(?<!phone)"
        r"(?:$| (?:and|i|thank))",
        rf"(?:be|get) (?:removed|taken off|deleted|dropped|taken out)(?: from| of)?{GAP} {_LIST}",
        r"(?:revok|withdraw|rescind|retract)\w*(?: \w+){0,3} (?:consent|permission)",
        r"(?:dont|no longer) (?:consent|(?:give|have)(?: you)?(?: my)? (?:consent|permission)) (?:to|for)"
        rf"{GAP} (?:{_TO_TEXT}|{_TEXTS}|{_TEXTED})",
        rf"(?:put|add|place) {_ME}{NEAR} (?:your|the|a) (?:dont (?:call|text|contact|message)|dnc|no contact)",
        r"cease and desist",
        rf"{_DONT} (?:reach out|get in touch|hit {_ME}(?: up)?) {_AGAIN}",
        rf"{_DONT} (?:call|phone|email) (?:or|and) (?:text|message)$",
        r"^(?:i (?:said|told you(?: to)?|asked you to)|(?:can|could|will|would) you|make it|you can|you need to) stop$",
    ),
    hints=(
        r"wrong (?:phone |cell |mobile )?(?:number|no$|person|guy|girl|lady|man|woman|recipient|contact|phone$)",
        r"(?:incorrect|not the (?:right|correct)|dont have the (?:right|correct)) (?:phone )?(?:number|person)",
        r"(?:no ?one|nobody|no (?!one)\w+)(?: here)? (?:by|with|of) (?:that|this) name",
        r"(?:no ?one|nobody)(?: here)? (?:named|called) \w+ (?:here|lives|at)",
        r"(?:there is|theres) no \w+ at this number",
        r"^no (?!one|problem|signal|power|rain|issues?)\w+ (?:here|at this number)$",
        r"(?:this|it|number|phone) (?:isnt|is no longer|aint|is not) (?!my|the|a |your|our)\w+s? (?:phone|number|cell)",
        r"(?:number|phone)(?: \w+)? (?:no longer|doesnt|does not) belongs?",
        r"(?:no longer|doesnt) (?:has|have|uses?|owns?) this (?:number|phone)",
        r"not (?:his|her|their|\w+s) (?:number|phone)(?: anymore)?$",
        r"number (?:has been|was|got) (?:reassigned|recycled)",
        r"(?:got|have|inherited) this number (?:recently|last|a few)|new owner of this",
        r"previous owner of this (?:number|phone)",
        r"(?:no idea|no clue|dont know) (?:who (?!(?:is|will|to|the|my|was) )\w+(?: \w+)? (?:is|are)$"
        r"|(?:anyone|anybody|this person|that person|that name))",
        r"(?:number|phone|line) (?:now )?(?:belongs to (?:someone|somebody|me now)"
        r"|has (?:a new owner|changed (?:hands|owners)))",
        r"(?:he|she|they|person|name) (?:no longer|doesnt|does not|dont) (?:lives?|works?) here",
        r"(?:isnt|not|no longer) (?:at|on) this number",
        r"me (?:confused|mixed up|mistaken) (?:with|for)",
        r"(?:sent|sending|texting|texted) (?:this|these|me) (?:in error|by mistake)",
        r"(?:not|no longer|never been|never was) (?:a|your) (?:customer|patient|client|member)"
        r"(?:$| (?:there|here|of|with|anymore))",
        r"(?:dont have|never had|have no) (?:an |any )?(?:account|business|dealings) with you",
        r"never (?:bought|ordered|been)(?: \w+)? from you",
        rf"{_DONT} use this (?:number|phone|line)(?:$| {_AGAIN}| (?:for|to))|not for (?:texts|texting)",
        r"no calls? (?:or|and|no) texts",
        r"(?:take|get|keep|leave) (?:this|my) (?:number|name) (?:off|out of)(?: of)? (?:your|the list|this)",
        rf"rid of {_ME}$",
        r"(?:another|next|one more) (?:text|message)(?: \w+){0,4} (?:lawyer|attorney|police|sue)",
        r"(?:sue|lawyer|attorney|police)(?: \w+){0,4} (?:another|one more) (?:text|message)",
        r"(?:these|this) (?:are|is)(?: so| very| getting)? (?:unwanted|unsolicited)",
        r"these are(?: so| very| getting)? annoying|(?:text|message)(?: me)? too (?:much|often)",
        r"(?:sick|tired) of (?:getting |receiving |seeing )?these$",
        r"(?:not|never) (?:get|receive) these(?: anymore| again)?$(?<=(?:to|rather) not .*)",
        r"nothing (?:more )?(?:to do with|from) you$(?<=want .*)",
        r"(?:turn|switch|shut) these off|will you(?: ever)? stop$|why wont you stop",
        r"(?:im|i am) not (?:the person|who) you|you have me confused|(?:meant|intended) for (?:someone|somebody) else",
        r"(?:person|man|woman|one) (?:you are|youre|your) (?:trying to reach|looking for|texting)",
        r"^(?:he|she|my (?:husband|wife|mother|father|mom|mum|dad)|this person) (?:has |is )?"
        r"(?:passed away|died|deceased)$",
        rf"why{GAP} (?:keep|still|constantly|always){NEAR} "
        rf"(?:{_TEXTING}|(?:sending|getting|receiving)(?: me)? (?:{_SOME_TEXTS}|these|this))",
        rf"why (?:are|do|is) (?:you|yall)(?: \w+)? (?:{_TEXTING}|{_TO_TEXT}) {_ME}",
        rf"why am i (?:getting|receiving) (?:{_SOME_TEXTS}|these|this$)",
        rf"(?:how|where)d?(?: did| do)? (?:you|yall)(?: \w+)? (?:get|got|find|have) {_ME}(?<!me)(?<!us)",
        rf"who gave you (?:{_ME}|permission)",
        r"(?:never|didnt|havent|dont (?:remember|recall))(?: ever)? "
        r"(?:sign(?:ed|ing)? up|subscribed?|opt(?:ed|ing)? in|consent(?:ed)?)"
        rf"(?:$| (?:for|to)(?: receive| get| be)? (?:{_THESE}$|{_SOME_TEXTS}|{_TEXTED}|anything|this {_JUNK}))",
        r"(?:never|didnt) (?:ask(?:ed)? (?:for|to)|agreed? to|request(?:ed)?)(?: receive| get| be)? "
        rf"(?:{_SOME_TEXTS}|{_TEXTED}|these$|this$)",
        r"(?:never|didnt) (?:give|gave) (?:you |yall )?(?:my |this )?(?:number|permission|consent)",
        r"(?:dont|no longer) consent",
        rf"{_DONT_WANT}(?: {_HEAR})?(?: any(?: ?more)?)?(?: of)? (?:these|those|this {_JUNK}|your {_JUNK})"
        rf"(?: {_AGAIN})?$",
        rf"{_DONT_WANT} (?:{_HEAR} (?:this|them|anything|anymore|any more)(?: else)?(?:$| {_AGAIN}| from you)"
        rf"|this {_AGAIN}|anything (?:from|to do with) you|to be on{NEAR} list|(?:any|further)(?: \w+)? contact)",
        r"(?:sick|tired|enough|fed up|done|had it)(?: and tired)?(?: of| with)? (?:getting |receiving |all )?"
        rf"(?:{_SOME_TEXTS}|you {_TEXTING}|being {_TEXTED})",
        rf"(?:too|so) many {_TEXTS}",
        rf"{_TEXTS} (?:are|is)(?: getting| so| very)* "
        r"(?:annoying|unwanted|unwelcome|not welcome|not wanted|too much|excessive|harassment)",
        rf"unsolicited|unwanted {_TEXTS}",
        rf"(?:{_TEXTS}|these|this|them|{_TEXTING})(?: needs?| has| have| got)? (?:to|must|should) (?:stop|end|cease)$",
        rf"make (?:{_SOME_TEXTS}|these|this|them|it) (?:stop|end|go away)|{_TEXTS} (?:stopped|turned off|cancell?ed)$",
        rf"report(?:ing|ed)? (?:you|this number|this as|these|{_SOME_TEXTS}|as (?:spam|junk))",
        r"block(?:ing|ed)? (?:you|this number|your number)",
        r"(?:been|getting|be) (?:blocked|reported) (?:as|for) (?:spam|harassment)",
        r"(?:this is|its|thats|is this|you are|youre) (?:spam|harassment|harassing|spamming)|spammers?",
        r"(?:for|as) (?:spam|harassment)|tcpa|fcc|dont (?:call|contact|text) (?:list|registry)|dnc list",
        r"leave (?:me|us)(?: \w+)? (?:alone|be$|in peace)|(?:fuck|piss|bugger|sod|f|eff|buzz|fk|fck) off",
        r"go (?:to hell|fuck yourself)",
        rf"{_STOP}(?: with| all| the| your| this)* {_TEXTING}|{_DONT} {_TO_TEXT} {_ME}",
        rf"{_STOP} (?:sending|reminding) (?:me|us)$|stop (?:this|the|with th\w+) {_JUNK}",
        rf"(?:{_TO_TEXT}) {_ME} (?:again|one more time) (?:and|i|ill)",
        rf"if you (?:keep {_TEXTING}|{_TO_TEXT} {_ME} (?:again|one more))|one more {_TEXTS} (?:and|from)",
        rf"(?:remove|delete|erase) {_MY_DATA}(?:$| from (?:this|these|here|your|everything))",
        rf"take {_ME} (?:off|out)(?: of)?(?:$| (?:this|these|here|it|whatever))",
        rf"(?:want|like|need) (?:off|out of)(?: of)?{NEAR} {_LIST}",
        r"(?:like|want|wish|need|ask(?:ed)?) to be (?:removed|taken off|left alone)",
        r"(?:cancel|end|stop|terminate) (?:my |this |the )?(?:text|sms|texting|messaging) (?:subscription|service)",
        r"how (?:do|can) (?:i|you) (?:stop|get off|get rid of|turn off|end|block) "
        rf"(?:{_SOME_TEXTS}|these|this$|{_THESE} list)",
        rf"no need (?:to (?:keep )?(?:{_TO_TEXT}|{_TEXTING}|send(?:ing)?){NEAR} (?:{_AGAIN}|these)"
        rf"|for (?:more|further|any more|these) {_TEXTS})",
        r"no (?:text|texts|texting|sms|messages)$(?<=^\w+ \w+)",
        r"(?:prefer|rather|appreciate)(?: it)?(?: that| if)? you(?: would)? (?:not|didnt|dont|stop(?:ped)?|no longer)"
        rf" (?:{_TO_TEXT}|{_TEXTING}|send)",
        rf"(?:no longer|not) (?:to )?be {_TEXTED}|not interested in (?:{_SOME_TEXTS}|receiving|hearing)",
        r"(?:already|keep|have|ive|i) (?:said|saying|replied|replying|texted|texting|sent|typed|told you(?: to)?"
        r"|asked(?: you)?(?: \w+)? to) stop",
        r"part of stop|stop means stop|(?:want|need) (?:you|this|it) to stop$",
        r"^stop(?: it)? (?!(?:by|at|in|into|off|over|on|for|to|here|there|near|when|after|before|outside|and|round"
        r"|around"
        r"|the|my|our|a|an|that|this|all|his|her|\w+ing|payments?|deliver\w+|orders?|services?|work|auto\w+"
        r"|signs?)\b)\w+",
        r"^quit (?:i|im|you|or)",
        r"(?<!\b(?:(?:the|a|my|one|another|which|each|every|our)(?: \w+){0,2}|that|this|your|to|ill|i|we|it|they)"
        r" )stop$",
        r"(?:have|got) the wrong (?!(?:address|order|date|day|time|item|size|name|email|amount|price|account"
        r"|info\w*)\b)\w+$(?<=^you .*)",
        r"(?:child|kid|minor|son|daughter)s (?:phone|number)$(?<=^this is .*)|never heard of (?:you|him|her|them)",
        r"dont know (?:any|a) \w+$",
    ),
    outbursts=(
        r"go away|get lost|shut up|stfu|gtfo|fuck (?:you|u)|screw you|knock it off|cut it out|quit it|give it a rest",
        r"back off",
        r"(?:thats |ive had )?enough(?: already| is enough| of th\w+)|^enough|no more(?: of th\w+)?|never again",
        r"(?:.* )?(?:not|no longer) interested(?: anymore)?|f you|end (?:it|this)|\Adont call\Z|i want (?:out|off)",
        r"count me out of these",
        r"spam|junk|scam|scammers?|blocked and reported|blocked|block|reported|harassment|unfollow|opt off|sign me off",
        r"(?:this is not|this isnt|im not|i am not) "
        r"(?:him|her|them|that person|(?:a|your) (?:customer|patient|client))",
        r"(?:sorry )?(?:thats |this is |its )?not me|\Adont (?:reply|disturb)\Z|not my (?:account|name)",
        r"i dont know (?:you|who you are|this person|anyone (?:named|called|by)(?: \w+)+)",
    ),
    refusals=(
        r"stop|cease|discontinue|desist|mute|silence|un(?:enroll?|list|register|join|sign)"
        r"|de(?:subscribe|register|list)|disenroll|exclude me"
        r"|(?:take|taken|turn|turned|switch|shut|get)(?: me| us| these| this| them| \w+ number| \w+ name)? off"
        r"|(?:remove|delete|erase|block) (?:me|us|from|these|\w+ (?:number|name))|be removed"
        r"|(?:dont|no longer) (?:want|wish|send|need these)"
        r"|(?:these|this) (?:are|is) no longer (?:needed|wanted|required)|not (?:wanted|welcome)|no more|revoked?"
        r"|withdrawn?"
    ),
    weak_refusals=(
        r"cancel(?:led)?|end|quit|halt|remove|delete|disable|deactivate|terminate|suspend|enough|refuse|withdraw"
        r"|decline|hate|annoying|sign me out|opt|cut|kill"
        r"|(?:not|no|never) (?:text|texting|message|messaging|contact|contacting) (?:me|us|this)"
        r"|dont (?:like|appreciate|need)|rid of|(?:fewer|less)"
    ),
    our_texts=(
        r"texts|texting|messages|messaging|sms|alerts|notifications|reminders|(?:these|your) updates|communications?"
        r"|contacting|marketing|promotions|campaigns?|mailings?"
        r"|(?:your|this|mailing|contact|call|calling|text|sms|distribution) list"
        r"|(?<=(?:not|no|never) )(?:text|message|contact)"
    ),
    neutral=(
        r"i|id|im|me|my|us|we|you|your|yall|to|be|am|is|are|want|would|like|need|can|could|will|should|must|have|has"
        r"|had|these|those|this|any|anymore|anything|everything|all|of|from|for|the|and|with|again|more|further|ever"
        r"|forever|permanently|list|number|name|consent|receive|receiving|get|getting|send|sending|said|told|last"
        r"|time|love|god|gods|sake|yes|yeah|no|nope|nah|yo|bro|dude|man|guys|so|well|right|already|sorry|\d+"
    ),
    harmless=(
        r"(?<!why )(?:dont|not|never|didnt|wont|cant|without)"
        r"(?: (?:want|wanna|mean|meant|wish|need|trying|intend|going|ask|asked|ever|to|you|like))* "
        r"(?:stop|unsubscrib\w+|opt\w*(?: me)? ?out|cancel|remove|delete|take me off|quit|end|turn off|revoke|lose"
        rf"|forget|be removed|be taken off)(?: {_TEXTING})?",
        r"(?:accidentally|mistakenly) (?:\w+ )?(?:unsubscribed|opted out|stop)",
        r"(?:unsubscribed|opted out|stop) by (?:accident|mistake)",
        r"why (?:did|have|has)(?: \w+){1,2} stop(?:ped)?(?: sending| getting| receiving| texting)?|did you stop \w+",
        r"(?:i|ill|we|he|she|they|will|should|could)(?<!you will)(?<!you should)(?<!you could) (?:stop|quit) "
        r"(?:texting|messaging|bothering|bugging)",
        r"(?:i|we) (?:\w+ ){0,2}(?:gave|given|entered|put|typed|sent|used|dialed|dialled|called|wrote|had|texted)"
        r"(?: \w+){0,3} wrong \w+",
        r"wrong number (?:of|on|in|for the)",
        r"(?:to|by) the wrong (?:person|guy)(?<!texted to the wrong person)(?<!this to the wrong person)",
        rf"dont (?:\w+ or )?(?:text|message|contact|disturb|bother)(?: or \w+)?(?: {_ME})? "
        r"(?:before|after|until|till|between|during|while|when|unless|if|back|tonight|today|tomorrow)",
        r"(?:spam|junk) (?:folder|filter|box|mail)",
        r"opt\w* ?out of (?:the |my )?(?:\w+ )?(?:insurance|warranty|coverage|plan|meal|pension|upgrade|paper\w*"
        r"|auto\w*|overdraft)",
        r"unsubscribe from (?:the|my) (?:\w+ )?(?:plan|box|magazine)",
        r"(?:from|off)(?: of)? (?:the|your) (?:wait(?:ing)?|guest|cancellation|standby|attendee|volunteer) ?list",
        r"(?:bus|tram|train|truck|rest|pit|next|last|first|full|non) stop",
        r"no more (?:updates|messages|texts) (?:yet|since|so far)",
        r"(?:sorry|apologies)(?: \w+){0,3} (?:so|too) many \w+|^i (?:dont|never) (?:text|message|contact|send)",
        r"dont want to (?:miss|lose)|(?:stopped|no longer|not) (?:getting|receiving)",
        r"(?:will|would|does|doesnt|did|didnt|when|wont)(?: \w+){1,2} stop$(?<!you stop)(?<!you ever stop)"
        r"(?<!this stop)(?<!these stop)(?<!texts stop)(?<!messages stop)",
        r"(?:cancel|end|stop|remove)(?: \w+){1,4} (?:and|but|then)(?: \w+){0,2} (?:text|send|keep)",
        r"(?:text|message|contact) (?:him|her|them)|(?:cant|cannot) forget me",
    ),
    doubts=(
        r"if|how|what|whether|when|unless|until|till|before|after|while|during|instead|except|only|but",
        r"about|regarding|at night|so (?:early|late|much|many|often)|at \d+\w*|twice|duplicate|same|email|emails",
        r"mail|paper",
        r"(?:he|she|they|him|her|them) (?:to|said|says|should|will)",
    ),
    signatures=(r"sent (?:from|via|with|using) (?:my )?\w+.*", r"get outlook for \w+"),
    reactions=(
        r"liked|loved|disliked|laughed at|emphasi[sz]ed|questioned|reacted\b.{0,20}|removed an? .{1,20} from|to",
    ),
    before_a_name=r"(?:this is not|this isnt|this aint|im not|i am not|^not)",
    shorthand={
        "do not": "dont",
        "did not": "didnt",
        "any more": "anymore",
        "wanna": "want to",
        "dnt": "dont",
        "u": "you",
        "ur": "your",
        "pls": "please",
        "plz": "please",
        "plse": "please",
        "txt": "text",
        "txts": "texts",
        "txting": "texting",
        "txtn": "texting",
        "textin": "texting",
        "msg": "message",
        "msgs": "messages",
        "mssg": "message",
        "msging": "messaging",
        "num": "number",
        "nbr": "number",
        "rong": "wrong",
        "worng": "wrong",
        "wrng": "wrong",
        "wron": "wrong",
        "un subscribe": "unsubscribe",
    },
    often_mistyped="unsubscribe discontinue texting messages messaging contacting remove number please receive",
)
