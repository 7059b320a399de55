"""Small closed classes of words that turn up in many kinds of record."""


def _each(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",")]


MONTHS = _each("""
    January, February, March, April, May, June, July, August, September, October, November,
    December, Jan, Feb, Mar, Apr, Jun, Jul, Aug, Sep, Sept, Oct, Nov, Dec
""")

NUMBER_WORDS = _each("""
    one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen,
    fifteen, sixteen, seventeen, eighteen, nineteen, twenty, thirty, forty, fifty, hundred
""")

ORDINALS = _each("""
    first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth, eleventh, twelfth,
    thirteenth, fourteenth, fifteenth, sixteenth, seventeenth, eighteenth, nineteenth, twentieth
""")

COMPASS = _each("""
    north, south, east, west, northeast, northwest, southeast, southwest,
    N, S, E, W, NE, NW, SE, SW
""")

FUNCTION_WORDS = _each("""
    the, an, of, for, and, or, in, on, at, to, by, with, from, into, via, as, is, are, its,
    der, die, das, und, für, von, zur, de, du, des, et, le, la, les, del, della, di, da, do, y
""")

COUNTRIES = _each("""
    Afghanistan, Albania, Algeria, Angola, Argentina, Armenia, Australia, Austria, Azerbaijan,
    Bahrain, Bangladesh, Belarus, Belgium, Benin, Bolivia, Bosnia and Herzegovina, Botswana, Brazil,
    Bulgaria, Burkina Faso, Cambodia, Cameroon, Canada, Chile, China, Colombia, Congo, Costa Rica,
    Croatia, Cuba, Cyprus, Czech Republic, Czechia, Denmark, Dominican Republic, Ecuador, Egypt,
    El Salvador, England, Estonia, Ethiopia, Finland, France, Gabon, Germany, Ghana, Great Britain,
    Greece, Guatemala, Haiti, Honduras, Hong Kong, Hungary, Iceland, India, Indonesia, Iran, Iraq,
    Ireland, Israel, Italy, Ivory Coast, Jamaica, Japan, Jordan, Kazakhstan, Kenya, Korea, Kuwait,
    Kyrgyzstan, Laos, Latvia, Lebanon, Libya, Lithuania, Luxembourg, Madagascar, Malawi, Malaysia,
    Mali, Malta, Mexico, Moldova, Monaco, Mongolia, Montenegro, Morocco, Mozambique, Myanmar,
    Namibia, Nepal, Netherlands, The Netherlands, New Zealand, Nicaragua, Niger, Nigeria,
    North Macedonia, Northern Ireland, Norway, Oman, Pakistan, Panama, Paraguay, Peru, Philippines,
    People's Republic of China, Poland, Portugal, Qatar, Republic of Korea, Romania, Russia,
    Russian Federation, Rwanda, Saudi Arabia, Scotland, Senegal, Serbia, Singapore, Slovakia,
    Slovenia, Somalia, South Africa, South Korea, Spain, Sri Lanka, Sudan, Sweden, Switzerland,
    Syria, Taiwan, Tanzania, Thailand, Tunisia, Turkey, Uganda, Ukraine, United Arab Emirates,
    United Kingdom, UK, U.K., United States, United States of America, USA, U.S.A., Uruguay,
    Uzbekistan, Venezuela, Vietnam, Wales, Yemen, Zambia, Zimbabwe,
    Belgique, Brasil, Danmark, Deutschland, España, Italia, Nederland, Norge, Österreich, Polska,
    Schweiz, Suisse, Sverige
""")

# The states and provinces of the United States, Canada and Australia.
REGIONS = _each("""
    Alabama, Alaska, Arizona, Arkansas, California, Colorado, Connecticut, Delaware, Florida,
    Georgia, Hawaii, Idaho, Illinois, Indiana, Iowa, Kansas, Kentucky, Louisiana, Maine, Maryland,
    Massachusetts, Michigan, Minnesota, Mississippi, Missouri, Montana, Nebraska, Nevada,
    New Hampshire, New Jersey, New Mexico, New York, North Carolina, North Dakota, Ohio, Oklahoma,
    Oregon, Pennsylvania, Rhode Island, South Carolina, South Dakota, Tennessee, Texas, Utah,
    Vermont, Virginia, Washington, West Virginia, Wisconsin, Wyoming, District of Columbia,
    AL, AK, AZ, AR, CA, CO, CT, DE, DC, FL, GA, HI, ID, IL, IN, IA, KS, KY, LA, ME, MD, MA, MI, MN,
    MS, MO, MT, NE, NV, NH, NJ, NM, NY, NC, ND, OH, OK, OR, PA, RI, SC, SD, TN, TX, UT, VT, VA, WA,
    WV, WI, WY, Alberta, British Columbia, Manitoba, New Brunswick, Newfoundland, Nova Scotia,
    Ontario, Quebec, Saskatchewan, AB, BC, MB, NB, NS, QC, SK, New South Wales, Queensland,
    South Australia, Tasmania, Victoria, Western Australia, NSW, QLD, VIC
""")

GAZETTEERS = {
    "month_name": MONTHS,
    "number_word": NUMBER_WORDS,
    "ordinal_word": ORDINALS,
    "compass_point": COMPASS,
    "function_word": FUNCTION_WORDS,
    "country_name": COUNTRIES,
    "region_name": REGIONS,
}
