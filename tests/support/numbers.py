"""Every region's example numbers, as people write them."""

import phonenumbers


def examples(kind=phonenumbers.PhoneNumberType.MOBILE):
    found = {region: phonenumbers.example_number_for_type(region, kind) for region in phonenumbers.SUPPORTED_REGIONS}
    return [(region, found[region]) for region in sorted(found) if found[region]]


def written(number, style):
    return phonenumbers.format_number(number, getattr(phonenumbers.PhoneNumberFormat, style))


def usual_spellings(number):
    e164, spaced, national = (written(number, style) for style in ("E164", "INTERNATIONAL", "NATIONAL"))
    bare = phonenumbers.normalize_digits_only(national)
    return [e164, spaced, written(number, "RFC3966"), national, bare, e164[1:], spaced[1:], f"00{spaced[1:]}"]
